"""Who watches a run."""

from astromesh_adk._agent.call import Call
from astromesh_adk._agent.callbacks import Callbacks, callbacks_from
from astromesh_adk._observer.tracing import is_recording


def callbacks_of(call: Call | None) -> list[Callbacks]:
    """Returns those of the call, of its agent and of each run above it, and each of them once."""
    found: dict[int, Callbacks] = {}
    while call:
        for callbacks in (*call.callbacks, *callbacks_from(call.agent.callbacks)):
            found[id(callbacks)] = callbacks
        call = call.parent
    return list(found.values())


def overrides(callbacks: Callbacks, method: str) -> bool:
    return getattr(getattr(callbacks, method), "__func__", None) is not getattr(Callbacks, method)


def wants_node_trace(call: Call) -> bool:
    """Whether it is worth a request to fetch the trace that a node's WebSocket does not send."""
    return is_recording() or any(
        overrides(callbacks, method)
        for callbacks in callbacks_of(call)
        for method in ("on_model_call", "on_step", "on_tool_result")
    )
