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


def members_or_self(agent: Definition, target: Target) -> list[tuple[Definition, Target]]:
    """Returns the agent, or all its members at any depth if it is a team."""
    if not isinstance(agent, Team):
        return [(agent, target)]
    return [each for member in _called_by(agent, target) for each in members_or_self(*member)]


def node_of(call: Call) -> Endpoint | None:
    """Returns the node, if the call is a single run there."""
    is_one_run = not isinstance(call.agent, Team)
    return call.target if is_one_run and isinstance(call.target, Endpoint) else None


def starts_with_a_request(call: Call) -> bool:
    """Whether none of the user's code runs until a node or a model has taken a request."""
    if any(hook_of(agent, "on_before_run") for agent, _ in participants(call)):
        return False
    return all(
        isinstance(target, Endpoint)
        or (isinstance(target, LocalRuntime) and not has_handler(agent))
        for agent, target in members_or_self(call.agent, call.target)
    )
