"""Where each member of a team runs, and what it is given."""

import json
from collections.abc import Sequence
from typing import Any

import attrs

from astromesh_adk._agent.call import Call, new_call
from astromesh_adk._agent.definition import AgentTool, Definition
from astromesh_adk._agent.fakes import FakeAgents
from astromesh_adk._agent.runtime import LocalRuntime
from astromesh_adk._agent.targets import Target, default_runtime
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._guardrails.filters import read_guardrails
from astromesh_adk._teams.team import Team, tools_beside, writers
from astromesh_adk.exceptions import ConfigurationError

_USERS_METHODS = ("handle", "on_before_run", "on_after_run", "on_tool_call", "system_prompt_fn")


def target_of(member: Definition, team_target: Target) -> Target:
    """Returns where the member would have run if the team's call had been made to it."""
    chosen_by_caller = isinstance(team_target, FakeAgents) or (
        isinstance(team_target, LocalRuntime) and team_target is not default_runtime
    )
    return team_target if chosen_by_caller else member._bound or team_target


def check_can_run(team: Team, call: Call) -> None:
    """Refuses, before any member has cost money, a call that the team cannot honour."""
    _check_leads(team, call.target)
    if call.connections and not _takes_connections(team, call.target):
        raise ConfigurationError(
            f"connections= is for a node's tools, and every member of {team.name!r} runs locally"
        )
    if call.output_type and team.pattern == "parallel":
        raise ConfigurationError(
            "A parallel team's answer is one section for each member, which cannot be an "
            "output_type: follow it in a pipeline with an agent that has that type"
        )


def member_call(
    team: Team, call: Call, index: int, query: str | None, timeout: float | None
) -> Call:
    """Returns a member's call, with the caller's own message if `query` is None."""
    member = team.members[index]
    target = target_of(member, call.target)
    session_id = call.session_id
    if any(isinstance(each, Endpoint) for each in _targets_of(member, target)):
        # A node keeps one history and one gated call for each session, whatever the agent.
        namesakes = sum(other.name == member.name for other in team.members[:index])
        session_id += f"::{member.name}" + (f"::{namesakes + 1}" if namesakes else "")
    made = new_call(
        member,
        call.query if query is None else query,
        session_id=session_id,
        context=call.context,
        output_type=call.output_type if index in writers(team) else None,
        target=target,
        via=call.via,
        tool_results=call.tool_results,
        parent=call,
        options={
            "timeout": timeout,
            "origin": call.origin if query is None else "agent",
            "connections": call.connections if _takes_connections(member, target) else None,
        },
    )
    sees_the_message = query is None or team.pattern == "swarm"
    return attrs.evolve(made, attachments=call.attachments) if sees_the_message else made


def with_tools(lead: Definition, tools: Sequence[AgentTool]) -> Definition:
    """Returns the lead with more tools, for one run. Its methods still act on the original."""
    equipped = object.__new__(type(lead))
    vars(equipped).update(vars(lead), **{name: getattr(lead, name) for name in _USERS_METHODS})
    equipped.tools = [*tools_beside(lead, tools), *tools]
    return equipped


def filters_output(lead: Definition) -> bool:
    return read_guardrails(lead.guardrails).filters_output


def hand_over_query(lead: Definition, call: Call, request: str) -> str:
    """Returns what a swarm's lead has heard so far, and what it asks of the next member."""
    target = target_of(lead, call.target)
    history = (
        target.memory.recall(lead, call.session_id) if isinstance(target, LocalRuntime) else []
    )
    lines = ["The conversation so far:"]
    for asked, answered in history:
        lines += [f"user: {_text_of(asked)}", f"assistant: {_text_of(answered)}"]
    lines.append(f"user: {_as_the_lead_saw(lead, call.query)}")
    return "\n".join([*lines, "", "You are taking over, and your answer is final:", request])


def report_query(query: str, worker: str, reply: str) -> str:
    """Tells a supervisor of a worker's reply to an approval, so that it needs no memory."""
    return (
        f"The user asked: {_text_of(query)}\n"
        f"The user has now answered the approval that {worker} was waiting for, "
        f"and {worker} reports: {_text_of(reply)}\n"
        "Do not ask for that work again. Tell the user what happened, and finish the request."
    )


def _as_the_lead_saw(lead: Definition, query: str) -> str:
    return _text_of(read_guardrails(lead.guardrails).apply("input", query)[0])


def _text_of(said: Any) -> str:
    """Quotes a message's text on one line, where it cannot pass for another speaker's."""
    if isinstance(said, dict):
        said = said.get("content") or ""
    if isinstance(said, list):
        said = " ".join(part.get("text", "(attachment)") for part in said)
    return json.dumps(said, ensure_ascii=False)


def _targets_of(member: Definition, target: Target) -> list[Target]:
    """Returns where the member runs, or where each of its own members does."""
    if not isinstance(member, Team):
        return [target]
    return [
        found for each in member.members for found in _targets_of(each, target_of(each, target))
    ]


def _takes_connections(member: Definition, target: Target) -> bool:
    return not all(isinstance(each, LocalRuntime) for each in _targets_of(member, target))


def _check_leads(team: Team, target: Target) -> None:
    if team.lead and isinstance(node := target_of(team.lead, target), Endpoint):
        raise ConfigurationError(
            f"The lead {team.lead.name!r} of the team {team.name!r} would run on {node.url}, and "
            "a node cannot be handed new tools for one run. Run the lead locally, with runtime= "
            "or by binding only the other members to the node. Or deploy it with "
            f"pattern={team.pattern!r} and tools=[member.as_tool(), ...], and run it alone."
        )
    for member in team.members:
        if isinstance(member, Team):
            _check_leads(member, target_of(member, target))
