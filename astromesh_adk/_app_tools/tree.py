"""Finds the agents and Python tools below a run, and the request above it."""

from collections.abc import Iterable, Sequence
from typing import Any

from astromesh_adk._agent.call import Call
from astromesh_adk._agent.definition import AgentTool, Definition, python_tools, tools_of
from astromesh_adk._tools.tool import Tool, is_withheld
from astromesh_adk.exceptions import ConfigurationError


def members_of(agent: Definition) -> Sequence[Definition]:
    """Returns a team's members, and nothing for any other agent."""
    return getattr(agent, "members", ())


def asker_of(call: Call) -> Call | None:
    """Returns the run that asks this one as a tool. A team's member is not asked in that way."""
    return None if call.parent is None or members_of(call.parent.agent) else call.parent


def outer_request(call: Call) -> tuple[str, str]:
    """Returns the query and the session id that this run's tools get.

    A sub-agent's tools get the query of the run that asked it, because a node's calls do not say
    what the sub-agent was asked. The session is always the one that the user started.
    """
    while asker := asker_of(call):
        call = asker
    query = call.continues
    if query is None:
        from astromesh_adk._guardrails.filters import admitted_query  # every run loads this file

        query = admitted_query(call.agent.guardrails, call.query)
    while call.parent:
        call = call.parent
    return query, call.session_id


def agents_under(roots: Iterable[Definition]) -> list[Definition]:
    """Returns these agents with their sub-agents and team members, at any depth, once each."""
    found: dict[int, Definition] = {}
    waiting = list(roots)
    for agent in waiting:
        if id(agent) not in found:
            found[id(agent)] = agent
            waiting += members_of(agent)
            waiting += [entry.agent for entry in tools_of(agent) if isinstance(entry, AgentTool)]
    return list(found.values())


def tool_owners(roots: Iterable[Definition]) -> dict[str, Definition]:
    """Returns those of `agents_under` that have Python tools, by name.

    Raises:
        ConfigurationError: Two of them have one name and different tools.
    """
    owners: dict[str, Definition] = {}
    for agent in filter(python_tools, agents_under(roots)):
        if _functions(owners.setdefault(agent.name, agent)) != _functions(agent):
            raise ConfigurationError(
                f"Two agents with different tools are named {agent.name!r}. Rename one of them."
            )
    return owners


def served_tools(agent: Definition) -> dict[str, Tool[..., Any]]:
    """Returns the tools that a node calls back for. The others come back as proposals."""
    return {name: tool for name, tool in python_tools(agent).items() if not is_withheld(tool)}


def _functions(agent: Definition) -> dict[str, object]:
    return {name: tool.function for name, tool in python_tools(agent).items()}
