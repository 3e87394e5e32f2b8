"""Answers the node's gate, once it is clear that the answer is to the call that was shown."""

import attrs

from astromesh_adk._agent.call import Call
from astromesh_adk._concurrency.background_async import EventSink
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.results import RunResult, StreamEvent
from astromesh_adk._remote import gate
from astromesh_adk._remote.lookups_async import is_refusal, last_trace
from astromesh_adk._remote.run_async import run_on_node
from astromesh_adk._store import store_async as store
from astromesh_adk.exceptions import ConfigurationError, RemoteError, RemoteUnavailableError


async def confirm_at_gate(
    call: Call, pending_id: str | None, deadline: Deadline, sink: EventSink[StreamEvent] | None
) -> RunResult:
    return await _answer(attrs.evolve(call, query=gate.YES), pending_id, deadline, sink)


async def reject_at_gate(
    call: Call, pending_id: str | None, deadline: Deadline, sink: EventSink[StreamEvent] | None
) -> RunResult:
    """The node drops the call that it holds on any message from a person that is not a yes."""
    return await _answer(attrs.evolve(call, query=gate.NO), pending_id, deadline, sink)


async def _answer(
    call: Call, pending_id: str | None, deadline: Deadline, sink: EventSink[StreamEvent] | None
) -> RunResult:
    endpoint = call.target
    if not isinstance(endpoint, Endpoint):
        raise ConfigurationError("The pending call is on a node: connect to that node to answer it")
    if call.origin != "human":
        raise ConfigurationError("Only a person can answer a pending call, and origin is 'agent'")
    session = gate.session_key(endpoint.url, call.session_id)
    answered = gate.session_key(endpoint.url, call.session_id, pending_id)
    latest = await store.get(session)
    if (latest and latest.decode() != pending_id) or await _moved_on(
        endpoint, call, pending_id, deadline
    ):
        raise ConfigurationError(
            "The session has had another turn since this call was shown, so the node may now "
            "hold another call, or none. Nothing was sent. Use the newest result, or ask again."
        )
    if pending_id and not await store.add(answered, b"1", gate.REMEMBERED_SECONDS):
        raise ConfigurationError("This pending call has already been answered. Nothing was sent.")
    try:
        return await run_on_node(endpoint, call, deadline, sink)
    except (ConfigurationError, RemoteError) as error:
        unsent = isinstance(error, ConfigurationError | RemoteUnavailableError)
        if unsent or getattr(error, "status", None) in (401, 403, 407, 429):
            await store.delete(answered)  # the node still holds the call
        raise


async def _moved_on(
    endpoint: Endpoint, call: Call, pending_id: str | None, deadline: Deadline
) -> bool:
    if not (asked_in := gate.asking_trace_id(pending_id)):
        return False
    try:
        trace = await last_trace(endpoint, call, deadline)
    except RemoteError as error:
        if is_refusal(error):
            return False  # a gateway hides the traces, so the store's word has to do
        error.add_note("The node's traces could not be checked, so the call was not answered.")
        raise
    return trace is not None and trace.get("trace_id") != asked_in
