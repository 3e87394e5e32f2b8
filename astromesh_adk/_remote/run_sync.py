# Generated from run_async.py by scripts/make_sync.py. Do not edit.
"""A run on a node, over HTTP or over its WebSocket."""

from astromesh_adk._agent.call import Call
from astromesh_adk._concurrency.background_sync import EventSink
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.results import RunResult, StreamEvent
from astromesh_adk._http import errors
from astromesh_adk._http.transport_sync import fetch
from astromesh_adk._remote import replies
from astromesh_adk.exceptions import RemoteError
from astromesh_node_api.api.workflows import get_run


def run_on_node(
    endpoint: Endpoint, call: Call, deadline: Deadline, sink: EventSink[StreamEvent] | None
) -> RunResult:
    if sink and call.via != "http" and not (call.context or call.connections):
        return _over_socket(endpoint, call, deadline, sink)
    result = _over_http(endpoint, call, deadline)
    if sink:
        for event in replies.replay(result):
            sink.emit(event)
    return result


def _over_socket(
    endpoint: Endpoint, call: Call, deadline: Deadline, sink: EventSink[StreamEvent]
) -> RunResult:
    from astromesh_adk._http.socket_sync import exchange  # loads a WebSocket library

    operation, query = replies.socket_operation(call), replies.socket_query(call)
    read = replies.FrameReader(endpoint, sink.emit).read
    return exchange(endpoint, operation, deadline, query, read)


def _over_http(endpoint: Endpoint, call: Call, deadline: Deadline) -> RunResult:
    reply = fetch(endpoint, replies.run_operation(call), deadline, is_run=True)
    if run_id := replies.failed_chain(reply):
        try:
            reason = (fetch(endpoint, get_run.build(run_id), deadline)).error
        except RemoteError as error:
            reason = f"the reason, in workflow run {run_id}, could not be read ({error})"
        raise errors.reported_error(endpoint, "could not run the head of the chain", reason)
    return replies.reply_result(endpoint, reply)
