"""What a local agent's handler is given."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import attrs


@attrs.frozen
class RunContext:
    """The run in progress. A tool gets one too, through a parameter of this type.

    Await its methods in an `async def` function; in a `def` one they block.
    """

    query: str
    session_id: str
    context: Mapping[str, Any] = attrs.field(repr=False)
    origin: Literal["human", "agent"]
    _run_default: Callable[[], Any] = attrs.field(repr=False)
    _complete: Callable[[str], Any] = attrs.field(repr=False)
    _call_tool: Callable[[str, Mapping[str, Any]], Any] = attrs.field(repr=False)

    def run_default(self) -> Any:
        """Runs the tool-calling loop on the query, and returns its `RunResult`.

        Raises:
            ModelError: The model failed, or reached `max_iterations`.
            ConfigurationError: The agent has no model, or the model's key is not set.
        """
        return self._run_default()

    def complete(self, prompt: str) -> Any:
        """Asks the model once, with the system prompt and no tools, and returns its text.

        The text is not streamed.

        Raises:
            ModelError: The model failed.
            ConfigurationError: The agent has no model, or the model's key is not set.
        """
        return self._complete(prompt)

    def call_tool(self, name: str, arguments: Mapping[str, Any] | None = None) -> Any:
        """Calls one of the agent's tools, records the step, and returns the tool's value.

        Raises:
            ConfigurationError: There is no such tool, or the arguments do not fit it.
            Exception: Whatever the tool raises.
        """
        return self._call_tool(name, arguments or {})
