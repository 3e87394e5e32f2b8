# Generated from gate_async.py by scripts/make_sync.py. Do not edit.
"""Answers the node's gate, once it is clear that the answer is to the call that was shown."""

import contextlib
from collections.abc import Callable
from typing import Any

import attrs
import msgspec

from astromesh_adk._agent.call import Call, Decision
from astromesh_adk._concurrency.tasks_threads import Returns
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.pending import NotPendingError, Stored, read_stored, store_key
from astromesh_adk._core.results import PendingCall, RunResult
from astromesh_adk._remote import gate
from astromesh_adk._remote.lookups_sync import is_refusal, last_trace
from astromesh_adk._store import store_sync as store
from astromesh_adk.exceptions import (
    ADKError,
    ConfigurationError,
    RemoteError,
    RemoteUnavailableError,
)

_REMEMBERED_SECONDS = 7 * 24 * 3600


class _Shown(Stored):
    """A call that was shown."""

    id: str | None
    tool: str
    arguments_digest: str | None

    @classmethod
    def of(cls, call: PendingCall) -> "_Shown":
        return cls(call.id, call.tool, None if call.arguments is None else _digest(call.arguments))


def note_shown(endpoint: Endpoint, session_id: str, pending: PendingCall) -> None:
    """Records the session's newest call, for when the node's traces cannot tell."""
    with contextlib.suppress(ADKError):  # the run is paid for, and `confirm` reports the store
        key = store_key("gate", endpoint.url, session_id)
        store.put(key, msgspec.json.encode(_Shown.of(pending)), _REMEMBERED_SECONDS)


def answer_gate(
    endpoint: Endpoint,
    call: Call,
    decision: Decision,
    deadline: Deadline,
    run: Callable[[Call], Returns[RunResult]],
) -> RunResult:
    """Sends a yes, or a no: the node drops its call on any other message from a person."""
    stored = store.get(store_key("gate", endpoint.url, call.session_id))
    newest = read_stored(stored, _Shown) if stored else None
    if _has_moved_on(endpoint, call, decision, newest, deadline):
        raise NotPendingError(
            "The session has had another turn since this call was shown, so the node may now "
            "hold another call, or none. Nothing was sent. Use the newest result, or ask again."
        )
    answered = store_key("gate", endpoint.url, call.session_id, decision.pending_id)
    if decision.pending_id and not store.add(answered, b"1", _REMEMBERED_SECONDS):
        raise NotPendingError("This call has been answered already. Nothing was sent.")
    try:
        result = run(attrs.evolve(call, query=gate.YES if decision.approved else gate.NO))
    except (ConfigurationError, RemoteError) as error:
        unsent = isinstance(error, ConfigurationError | RemoteUnavailableError)
        if unsent or getattr(error, "status", None) in (401, 403, 407, 429):
            store.delete(answered)  # the node still holds the call
        raise
    if decision.approved and (shown := _Shown.of(decision.shown) if decision.shown else newest):
        _check_what_ran(shown, result, endpoint.url)
    return result


def _check_what_ran(shown: _Shown, result: RunResult, url: str) -> None:
    """A turn that we could not see may have put another call at the gate before the yes came."""
    made = gate.calls_made(shown.tool, result.steps, result.trace)
    if made and shown.arguments_digest not in (None, *map(_digest, made)):
        error = RemoteError(
            f"After the yes, the node ran {shown.tool!r} with other arguments than were shown. "
            "Another turn of the session may have replaced the call. See error.result.steps.",
            url=url,
        )
        error.result = result
        raise error


def _digest(arguments: Any) -> str:
    return store_key("arguments", msgspec.json.encode(arguments or {}, order="sorted").decode())


def _has_moved_on(
    endpoint: Endpoint, call: Call, decision: Decision, newest: _Shown | None, deadline: Deadline
) -> bool:
    try:
        trace = last_trace(endpoint, call, deadline)
    except RemoteError as error:
        if not is_refusal(error):
            error.add_note("The node's traces could not be checked, so no answer was sent.")
            raise
        trace = None
    if trace and (asked_in := gate.asking_trace_id(decision.pending_id)):
        return trace.get("trace_id") != asked_in
    if trace and decision.shown and not gate.left_waiting(trace, decision.shown):
        return True
    if decision.pending_id is None:  # a result from release 1.0.0
        return False
    return newest is not None and newest.id != decision.pending_id
