# Generated from astromesh_adk/_async/runs.py by scripts/make_sync.py. Do not edit.
"""The seam: one call goes to a node, the local runtime or a fake, and comes back as a result."""

import copy
import functools

from astromesh_adk._io.blocking.concurrency import within
from astromesh_adk._io.blocking.user_code import call_user
from astromesh_adk._protocol import errors, runs
from astromesh_adk._protocol.fakes import look_up, play
from astromesh_adk._protocol.output import read_output
from astromesh_adk._sync.feed import Outlet
from astromesh_adk._sync.transport import fetch
from astromesh_adk._values.call import Call
from astromesh_adk._values.connection import Connection
from astromesh_adk._values.deadline import Deadline
from astromesh_adk._values.definition import has_handler
from astromesh_adk._values.fakes import FakeAgents
from astromesh_adk._values.results import RunResult, StreamEvent
from astromesh_adk.exceptions import AgentNotFoundError, RemoteError
from astromesh_node_api.api.workflows import get_run


def execute(call: Call, outlet: Outlet[StreamEvent] | None = None) -> RunResult:
    """Runs the call. With an `outlet`, tokens and steps go there on the way."""
    target = call.target
    deadline = Deadline(call.timeout, target.url if isinstance(target, Connection) else None)
    try:
        with within(deadline):
            if isinstance(target, Connection):
                result = _run_on_node(target, call, deadline, outlet)
            elif isinstance(target, FakeAgents):
                result = _run_on_fake(target, call, outlet)
            else:
                from astromesh_adk._sync.local import LocalRun  # remote users never load it

                result = LocalRun(target, call, deadline, outlet, execute).run()
    except RemoteError as error:
        if isinstance(error, AgentNotFoundError) and (call.agent.model or has_handler(call.agent)):
            error.add_note("To run your own definition, pass runtime=LocalRuntime(), or deploy it.")
        if outlet and deadline.left() <= 0:
            outlet.channel.items.clear()  # or a slow reader would hear of it long after
        raise
    result.session_id = call.session_id
    result.latency_ms = deadline.elapsed() * 1000
    if call.output_type:
        result.output = read_output(result, call.output_type)
    return result


def _run_on_node(
    connection: Connection, call: Call, deadline: Deadline, outlet: Outlet[StreamEvent] | None
) -> RunResult:
    if outlet and call.via == "websocket":
        from astromesh_adk._sync.socket_run import run_over_socket  # loads a WebSocket library

        return run_over_socket(connection, call, deadline, outlet)
    reply = fetch(connection, runs.run_operation(call), deadline)
    if run_id := runs.failed_chain(reply):
        try:
            reason = (fetch(connection, get_run.build(run_id), deadline)).error
        except RemoteError as error:
            reason = f"the reason, in workflow run {run_id}, could not be read ({error})"
        raise errors.reported_error(connection, "could not run the head of the chain", reason)
    result = runs.reply_result(connection, reply)
    if outlet:
        for event in runs.replay(result):
            outlet.emit(event)
    return result


def _run_on_fake(fake: FakeAgents, call: Call, outlet: Outlet[StreamEvent] | None) -> RunResult:
    answer, recorded = look_up(fake, call)
    if callable(answer) and not isinstance(answer, type):
        reader = outlet.channel.post if outlet else None
        answer = call_user(functools.partial(answer, recorded), reader)
    return copy.deepcopy(play(answer, outlet.emit if outlet else lambda event: None))
