"""`Callbacks`: the methods through which an app watches its runs."""

from collections.abc import Sequence
from typing import Any

from astromesh_adk.exceptions import ConfigurationError


class Callbacks:
    """Watches runs. Override any method, as `def` or `async def`, and pass it as `callbacks=`.

    The methods also fire for sub-agents and team members. An exception in one is logged, and
    the run goes on.
    """

    def on_step(self, step: dict[str, Any]) -> Any:
        """Receives each entry of `result.steps`, once it is complete."""

    def on_tool_result(self, tool_name: str, args: Any, result: Any) -> Any:
        """Receives what a tool returned. From a node, that is the text that the model saw."""

    def on_model_call(
        self, model: str, messages: list[dict[str, Any]], response: dict[str, Any]
    ) -> Any:
        """Receives each whole reply, as `content`, `tool_calls`, `tokens` and `cost`."""

    def on_error(self, error: Exception, context: dict[str, Any]) -> Any:
        """Receives what failed a run or a tool. `context` has `agent`, `session_id` and `tool`."""


def callbacks_from(given: Callbacks | Sequence[Callbacks] | None) -> tuple[Callbacks, ...]:
    """Checks the value of a `callbacks=` option."""
    if given is None:
        return ()
    listed: Sequence[object] = given if isinstance(given, list | tuple) else [given]
    checked = []
    for entry in listed:
        if not isinstance(entry, Callbacks):
            got = f"the class {entry.__name__}" if isinstance(entry, type) else type(entry).__name__
            raise ConfigurationError(
                f"callbacks takes an instance of a Callbacks subclass, or a list of them, not {got}"
            )
        checked.append(entry)
    return tuple(checked)
