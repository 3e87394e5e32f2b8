"""Who watches a run."""

from collections.abc import Iterable

from astromesh_adk._agent.call import Call
from astromesh_adk._agent.callbacks import Callbacks, callbacks_from
from astromesh_adk._agent.definition import AgentTool
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._observer.tracing import is_recording


def audiences_of(call: Call) -> dict[str, list[Callbacks]]:
    """Returns the callbacks that watch the call's agent, and each sub-agent that a node runs.

    An agent is watched by its own callbacks, and by those of every call and agent above it.
    """
    own: list[Callbacks] = []
    above: Call | None = call
    while above:
        own += (*above.callbacks, *callbacks_from(above.agent.callbacks))
        above = above.parent
    audiences = {call.agent.name: _once_each(own)}
    askers = [call.agent] if isinstance(call.target, Endpoint) else []
    for asker in askers:
        for entry in asker.tools or ():
            if isinstance(entry, AgentTool) and entry.agent.name not in audiences:
                inherited = (*callbacks_from(entry.agent.callbacks), *audiences[asker.name])
                audiences[entry.agent.name] = _once_each(inherited)
                askers.append(entry.agent)
    return audiences


def overrides(callbacks: Callbacks, method: str) -> bool:
    return getattr(getattr(callbacks, method), "__func__", None) is not getattr(Callbacks, method)


def wants_node_trace(call: Call) -> bool:
    """Whether to fetch the trace that a node's WebSocket does not send."""
    return is_recording() or any(audiences_of(call).values())


def _once_each(callbacks: Iterable[Callbacks]) -> list[Callbacks]:
    return list({id(each): each for each in callbacks}.values())
