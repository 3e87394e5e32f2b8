"""The call that carries a person's answer to a pending call."""

from collections.abc import Mapping
from typing import Any

import attrs

from astromesh_adk._agent.call import Call, Decision, RunOptions, default_origin, new_call
from astromesh_adk._agent.definition import Definition
from astromesh_adk._agent.fakes import FakeAgents
from astromesh_adk._agent.runtime import LocalRuntime
from astromesh_adk._app_tools.tree import members_of
from astromesh_adk._approvals.records import NotPendingError, is_app_call
from astromesh_adk._core.results import RunResult
from astromesh_adk._remote import gate
from astromesh_adk.exceptions import ConfigurationError


def decision_call(
    agent: Definition,
    result: RunResult[Any],
    approved: bool,
    context: Mapping[str, Any] | None,
    options: RunOptions,
    output_type: type[Any] | None = None,
) -> Call:
    """Returns the call for `confirm` or `reject`."""
    if not isinstance(result, RunResult):
        raise ConfigurationError(
            f"Pass the RunResult that has the pending call, not a {type(result).__name__}. "
            "RunResult.from_dict() rebuilds one from JSON."
        )
    if (pending := result.pending) is None:
        raise NotPendingError("This result has no pending call to answer")
    call = new_call(
        agent,
        "",
        session_id=result.session_id,
        context=context,
        output_type=output_type,
        options=options,
    )
    node = result.metadata.get("remote")
    at_gate = not (is_app_call(pending.id) or members_of(agent))
    if at_gate and getattr(call.target, "url", "") != node and not _is_fake(call):
        raise ConfigurationError(
            f"The pending call is on {node}: connect to that node to answer it"
        )
    return attrs.evolve(call, decision=Decision(pending.id, approved, pending))


def checked(call: Call) -> Call:
    """Returns the call to run, or raises if it holds a decision that cannot stand."""
    if (decision := call.decision) is None:
        return call
    # A team or a parent agent passes on a decision that has been checked already.
    if call.parent is None and "agent" in (call.origin, default_origin.get()):
        raise ConfigurationError(
            "Only a person can answer a pending call. A tool, a handler or an agent cannot."
        )
    if is_app_call(decision.pending_id) or members_of(call.agent):
        return call
    return with_gate_word(call, decision)


def with_gate_word(call: Call, decision: Decision) -> Call:
    """Returns the call that answers a node's own gate, or a fake that stands in for one."""
    at_gate = not decision.pending_id or gate.is_gate_call(decision.pending_id)
    if isinstance(call.target, LocalRuntime) or not (at_gate or _is_fake(call)):
        raise NotPendingError("This session has no pending call with that id. Nothing ran.")
    return attrs.evolve(call, query=gate.YES if decision.approved else gate.NO, decision=decision)


def _is_fake(call: Call) -> bool:
    return isinstance(call.target, FakeAgents)
