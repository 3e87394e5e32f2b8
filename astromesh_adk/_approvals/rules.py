"""Which calls wait for approval, in what order, and what the agent is told of them."""

import json
from collections.abc import Mapping
from typing import Any

from astromesh_adk._agent.call import Call
from astromesh_adk._agent.definition import Definition, python_tools
from astromesh_adk._agent.fakes import FakeAgents
from astromesh_adk._app_tools.tree import agents_under, tool_owners
from astromesh_adk._approvals.records import NotPendingError, Record, WaitingCall
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.results import PendingCall, RunResult
from astromesh_adk._core.typed_json import pack
from astromesh_adk._guardrails.filters import admitted_query
from astromesh_adk._tools.outcomes import Outcome
from astromesh_adk.exceptions import ConfigurationError

_REPLY_CHARACTERS = 2000


def approval_tools(agent: Definition | None) -> set[str]:
    tools = python_tools(agent) if agent else {}
    return {name for name, tool in tools.items() if tool.requires_approval}


def approval_owners(agent: Definition) -> dict[str, Definition]:
    """Returns the agents under this one that have tools which wait for approval, by name."""
    if not any(map(approval_tools, agents_under([agent]))):
        return {}
    return {name: owner for name, owner in tool_owners([agent]).items() if approval_tools(owner)}


def new_record(call: Call) -> Record:
    try:
        context = None if call.context is None else pack(call.context)
    except ConfigurationError as error:
        reason = f"A call that waits for approval is stored with its context: {error}"
        raise ConfigurationError(reason) from None
    return Record(
        query=admitted_query(call.agent.guardrails, call.query),
        context=context,
        on_node=isinstance(call.target, Endpoint),
    )


def take_waiting(call: Call, result: RunResult) -> list[WaitingCall]:
    """Removes the calls that need approval from the result's proposals, and returns them."""
    owners = approval_owners(call.agent)
    waiting, proposals = [], []
    for entry in result.metadata.get("propuestas", ()):
        owner = entry.get("destino", "") if entry.get("tipo") == "adk" else ""
        if entry.get("tool") in approval_tools(owners.get(owner)):
            waiting.append(WaitingCall(owner, entry["tool"], entry["argumentos"]))
        else:
            proposals.append(entry)
    result.metadata["propuestas"] = proposals
    if isinstance(call.target, FakeAgents) and (faked := _faked_call(result.pending, owners)):
        result.pending = None
        waiting.append(faked)
    # A guardrail has replaced the answer that explained them.
    return [] if result.blocked else waiting


def _faked_call(
    pending: PendingCall | None, owners: Mapping[str, Definition]
) -> WaitingCall | None:
    for name, owner in owners.items():
        if pending and pending.tool in approval_tools(owner):
            return WaitingCall(name, pending.tool, pending.arguments or {})
    return None


def held_elsewhere(agent: str, pending: PendingCall, session: str | None = None) -> WaitingCall:
    return WaitingCall(agent, pending.tool, pending.arguments, pending.id or "", session)


def add_waiting(record: Record, calls: list[WaitingCall]) -> None:
    """A model that hears of a call often proposes it again, which must not offer it twice."""
    known = [*record.waiting, *(answered.call for answered in record.answered)]
    record.waiting += [call for call in calls if call.held_as is not None or call not in known]
    # A node's gate forgets its call at the session's next turn, so that one goes first.
    record.waiting.sort(key=lambda call: not call.at_own_gate)


def check_answerable(call: Call, record: Record) -> Definition:
    """Returns the agent that has the first waiting call's tool, or raises while it still waits."""
    waiting = record.waiting[0]
    assert call.decision
    if call.decision.shown not in (None, PendingCall(waiting.tool, waiting.arguments)):
        raise ConfigurationError("result.pending was changed: it is not the call that is waiting.")
    if not isinstance(call.target, FakeAgents) and record.on_node != isinstance(
        call.target, Endpoint
    ):
        where = "on a node: connect to it" if record.on_node else "locally: pass runtime="
        raise ConfigurationError(f"The run that made this call ran {where} to answer it.")
    for agent in agents_under([call.agent]):
        can_run = waiting.held_as is not None or waiting.tool in python_tools(agent)
        if agent.name == waiting.agent and can_run:
            return agent
    if not call.decision.approved and waiting.held_as is None:
        return call.agent  # a call can be withdrawn even if a deploy has removed its tool
    raise NotPendingError(
        f"Nothing ran, because {call.agent.name!r} no longer has the tool {waiting.tool!r} of "
        f"{waiting.agent!r}. Answer with the agent's full definition, or reject the call."
    )


def note_turn(record: Record, agent: Definition, result: RunResult) -> None:
    """An agent with no memory would otherwise repeat the rest of its work after an approval."""
    skipped = {None, *(c.tool for c in record.waiting), *(a.call.tool for a in record.answered)}
    skipped |= approval_tools(agent)
    steps = [step for step in result.steps if step.get("action") not in skipped]
    record.made += [f"{step['action']} {_quoted(step.get('action_input'))}" for step in steps]
    record.last_reply = result.answer[:_REPLY_CHARACTERS] or record.last_reply


def follow_up_query(record: Record) -> str:
    """Says all that the agent needs. The outcomes come first, in case a guardrail cuts it."""
    lines = ["These calls needed approval:"]
    lines += [f"- {_described(answered.call)} {answered.outcome}" for answered in record.answered]
    lines += [f"- {_described(call)} is still waiting." for call in record.waiting]
    lines.append("Do not make them again. Tell the user what happened, and finish the request.")
    lines += ["", f"The user asked: {_quoted(record.query)}"]
    lines += [f"You have already called: {call}" for call in record.made]
    return "\n".join([*lines, f"You last said: {_quoted(record.last_reply)}"])


def outcome_sentence(approved: bool, outcome: Outcome) -> str:
    if not approved:
        return "was rejected, and did not run."
    ending = "returned" if outcome.ok else "failed with"
    return f"was approved, and {ending}: {_quoted(outcome.for_model)}"


def _described(call: WaitingCall) -> str:
    return f"{call.tool} {_quoted(call.arguments)}"


def _quoted(value: Any) -> str:
    """JSON keeps a user's or a tool's text on one line, where it cannot pass for another entry."""
    return json.dumps(value, ensure_ascii=False, default=str)
