"""The agents that take part in a call."""

from collections.abc import Iterator

from astromesh_adk._agent.call import Call
from astromesh_adk._agent.definition import AgentTool, Definition, has_handler, hook_of, tools_of
from astromesh_adk._agent.runtime import LocalRuntime
from astromesh_adk._agent.targets import Target, choose_target
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._teams.members import target_of
from astromesh_adk._teams.team import Team


def participants(call: Call) -> Iterator[tuple[Definition, Target]]:
    """Yields the call's agent, then each one that this process may call for it, with its target."""
    found = [(call.agent, call.target)]
    seen = {id(call.agent)}
    for agent, target in found:
        yield agent, target
        for below in _called_by(agent, target):
            if id(below[0]) not in seen:
                seen.add(id(below[0]))
                found.append(below)


def _called_by(agent: Definition, target: Target) -> list[tuple[Definition, Target]]:
    if isinstance(agent, Team):
        return [(member, target_of(member, target)) for member in agent.members]
    if not isinstance(target, LocalRuntime):
        return []
    asked = [entry.agent for entry in tools_of(agent) if isinstance(entry, AgentTool)]
    return [(each, choose_target(each._bound, None, target)) for each in asked]


def node_of(call: Call) -> Endpoint | None:
    """Returns the node, if the call is a single run there."""
    is_one_run = not isinstance(call.agent, Team)
    return call.target if is_one_run and isinstance(call.target, Endpoint) else None


def starts_with_a_request(call: Call) -> bool:
    """Whether none of the user's code runs until a node or a model has taken a request."""
    agent = call.agent
    if isinstance(agent, Team) or hook_of(agent, "on_before_run"):
        return False
    is_plain_loop = isinstance(call.target, LocalRuntime) and not has_handler(agent)
    return is_plain_loop or isinstance(call.target, Endpoint)
