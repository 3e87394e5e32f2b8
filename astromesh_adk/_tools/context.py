"""What a handler, a hook or a tool is told about the run in progress."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Generator, Mapping
from typing import TYPE_CHECKING, Any, Literal, cast

import attrs

from astromesh_adk._core.results import RunResult
from astromesh_adk.exceptions import ConfigurationError

if TYPE_CHECKING:
    # A method returns its value to a `def` function, and an awaitable to an `async def` one.
    # These types are both, so that either use is checked.
    class _Text(str):
        def __await__(self) -> Generator[Any, None, str]: ...

    class _Result(RunResult[Any]):
        def __await__(self) -> Generator[Any, None, RunResult[Any]]: ...

else:
    _Text, _Result = str, RunResult


@attrs.frozen
class RunContext:
    """The run in progress. A tool gets one too, through a parameter of this type.

    Await its methods in an `async def` function. In a `def` function they block.

    Attributes:
        query: What the agent was asked.
        session_id: The conversation's id.
        context: The mapping that the caller gave as `context=`.
        origin: Whether a person or another agent is asking.
        agent_name: The name of the agent that is running.
        tools: The names of that agent's tools.
        timestamp: When this context was made, in UTC.
        metadata: A copy of `context` without `user_id`, in which hooks can leave notes.
    """

    query: str
    session_id: str
    context: Mapping[str, Any] = attrs.field(factory=dict, repr=False)
    origin: Literal["human", "agent"] = "human"
    agent_name: str = ""
    tools: list[str] = attrs.Factory(list)
    timestamp: datetime.datetime = attrs.Factory(lambda: datetime.datetime.now(datetime.UTC))
    metadata: dict[str, Any] = attrs.field(repr=False)
    _methods: Mapping[str, Callable[..., Any]] = attrs.field(factory=dict, repr=False, eq=False)

    @metadata.default
    def _context_without_user(self) -> dict[str, Any]:
        return {key: value for key, value in self.context.items() if key != "user_id"}

    @property
    def user_id(self) -> Any:
        """The `user_id` in `context`, or None."""
        return self.context.get("user_id")

    if not TYPE_CHECKING:

        @property
        def memory(self):
            raise AttributeError(
                "ctx has no memory: give the agent memory='in_memory' to keep a conversation, "
                "and keep other values in your own database."
            )

    def run_default(self, *, stream: bool = False) -> _Result:
        """Runs the tool-calling loop on the query, and returns its `RunResult`.

        Args:
            stream: Send the model's text to the caller's stream as it arrives. By default the
                stream gets only the text that the handler returns.

        Raises:
            ModelError: The model failed, or reached `max_iterations`.
            ConfigurationError: The agent has no model, or is not running in this process.
        """
        return cast(_Result, self._call("run_default", stream))

    def complete(self, prompt: str) -> _Text:
        """Asks the model once, with the system prompt and no tools, and returns its text.

        The text is not streamed.

        Raises:
            ModelError: The model failed.
            ConfigurationError: The agent has no model, or is not running in this process.
        """
        return cast(_Text, self._call("complete", prompt))

    def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        args: Mapping[str, Any] | None = None,
    ) -> Any:
        """Calls one of the agent's tools, records the step, and returns the tool's value.

        `args` is another name for `arguments`.

        Raises:
            ConfigurationError: There is no such tool, or the arguments do not fit it.
            Exception: Whatever the tool raises.
        """
        return self._call("call_tool", name, {**(arguments or {}), **(args or {})})

    def _call(self, method: str, *args: Any) -> Any:
        if method not in self._methods:
            raise ConfigurationError(
                f"ctx.{method}() works only while the agent's loop runs in this process. "
                "To ask a model from here, run another Agent."
            )
        return self._methods[method](*args)
