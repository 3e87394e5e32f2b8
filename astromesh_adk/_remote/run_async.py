"""A run on a node, over whichever of HTTP and its WebSocket loses nothing."""

from collections.abc import Iterable

from astromesh_adk._agent.call import Call
from astromesh_adk._app_tools import unserved
from astromesh_adk._concurrency.background_async import EventSink
from astromesh_adk._core import traces
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.results import RunResult, StreamEvent, run_metadata
from astromesh_adk._core.traces import Step, Trace
from astromesh_adk._http import errors
from astromesh_adk._http.encoding import in_session
from astromesh_adk._http.transport_async import fetch
from astromesh_adk._observer.audience import wants_node_trace
from astromesh_adk._remote import chains, gate, replies, requests, unfinished
from astromesh_adk._remote.chains_async import has_chain, has_gained_chain, is_deaf
from astromesh_adk._remote.lookups_async import own_trace
from astromesh_adk.exceptions import ADKError, RemoteError
from astromesh_node_api import models
from astromesh_node_api.api.workflows import get_run

# The statuses of a gateway that lets only the WebSocket through. The node sends none of them.
_ROUTE_REFUSED = (403, 405)


async def run_on_node(
    endpoint: Endpoint, call: Call, deadline: Deadline, sink: EventSink[StreamEvent] | None
) -> RunResult:
    if call.decision is None:
        return await _send(endpoint, call, deadline, sink)
    from astromesh_adk._remote.gate_async import answer_gate

    return await answer_gate(
        endpoint, call, call.decision, deadline, lambda turn: _send(endpoint, turn, deadline, sink)
    )


async def _send(
    endpoint: Endpoint, call: Call, deadline: Deadline, sink: EventSink[StreamEvent] | None
) -> RunResult:
    run, frame = _NodeRun(endpoint, call, deadline, sink), requests.socket_frame(call)
    chained = None
    if requests.is_refused_for_a_chain(call):
        chains.doubt_chain(chains.key(endpoint, call.agent.name))  # never refuse from memory
    if frame or requests.sent_only_over_http(call):
        chained = await has_chain(endpoint, call.agent.name, deadline, checked_later=bool(frame))
    if chained:
        requests.check_for_chain(call)
    if chained or not frame:
        return await run.over_http()
    may_take_http = call.via == "auto" and not call.attachments
    if chained is None and may_take_http and not await is_deaf(endpoint):
        # When in doubt, HTTP runs a chain if there is one, and its reply tells us for next time.
        try:
            return await run.over_http()
        except RemoteError as error:
            if error.status not in _ROUTE_REFUSED:
                raise
        chains.remember(chains.key(endpoint, call.agent.name), False)
    return await run.over_socket(frame)


class _NodeRun:
    def __init__(
        self,
        endpoint: Endpoint,
        call: Call,
        deadline: Deadline,
        sink: EventSink[StreamEvent] | None,
    ) -> None:
        self._endpoint = endpoint
        self._call = call
        self._deadline = deadline
        self._sink = sink
        self._human = requests.speaks_as_human(call)

    async def over_socket(self, frame: bytes) -> RunResult:
        from astromesh_adk._http.socket_async import exchange  # loads a WebSocket library

        endpoint, call = self._endpoint, self._call
        emit = self._sink.emit if self._sink else lambda event, size: None
        reader = replies.FrameReader(endpoint, emit, call.tool_results)
        try:
            operation = requests.socket_operation(call)
            result = await exchange(endpoint, operation, self._deadline, frame, reader.read)
        except RemoteError as error:
            if reader.steps or reader.last_token:
                metadata = run_metadata(endpoint.url)
                error.result = RunResult(reader.last_token, reader.steps, None, metadata=metadata)
                error.result.cost = None  # the node reports usage only at the end
            raise
        chains.note_run(endpoint)
        steps, trace = reader.steps_with_reply(), None
        if wants_node_trace(call) or self._is_unclear(result):
            trace = result.trace = await own_trace(endpoint, call, result, self._deadline)
            steps = (traces.steps_in(trace) if trace else None) or steps
        await self._judge(result, steps, trace)
        if await has_gained_chain(endpoint, call.agent.name, self._deadline):
            what = f"ran {call.agent.name!r} without its chain"
            failure = errors.reported_error(endpoint, what, "the next call will run the chain")
            failure.result = result
            raise failure
        self._emit(replies.closing_token(result, reader.last_token))
        return result

    async def over_http(self) -> RunResult:
        endpoint, call = self._endpoint, self._call
        reply = await fetch(endpoint, requests.run_operation(call), self._deadline, is_run=True)
        chains.remember(chains.key(endpoint, call.agent.name), reply.chain is not None)
        chains.note_run(endpoint)
        result = replies.reply_result(endpoint, reply)
        self._emit(replies.replay_steps(result, call.tool_results))
        await self._judge(result, result.steps, result.trace)
        if reply.chain is not None and (error := await self._chain_error(result)):
            error.result = result
            raise error
        self._emit(replies.closing_token(result))
        return result

    def _is_unclear(self, result: RunResult) -> bool:
        """Returns whether only the trace can tell how a run on a socket ended."""
        if unfinished.may_have_given_up(result) or unserved.may_have_called_app(result):
            return True
        if self._human:
            return gate.has_notice(result.answer)
        # A gated call leaves no frame in an agent's turn, but the model is asked again after it.
        return sum(entry["calls"] for entry in result.by_model) > 1

    async def _judge(self, result: RunResult, steps: list[Step], trace: Trace | None) -> None:
        """Sets `result.pending`, and raises if the agent lacked a tool or ran out of iterations."""
        unserved.check_served(result, steps, trace)
        result.pending = gate.held_call(result.answer, steps, trace, self._human)
        if result.pending:
            from astromesh_adk._remote.gate_async import note_shown  # loads the store

            await note_shown(self._endpoint, self._call.session_id, result.pending)
        if not result.blocked and unfinished.gave_up(result.answer, steps, trace):
            raise unfinished.out_of_iterations(self._call.agent.name, result)

    async def _chain_error(self, result: RunResult) -> ADKError | None:
        endpoint, head = self._endpoint, self._call.agent.name
        if unfinished.head_failed(result):
            reason = (await self._workflow_run(result)).error
            return errors.reported_error(endpoint, "could not run the head of the chain", reason)
        if failure := unfinished.chain_failure(result):
            return errors.reported_error(endpoint, *failure)
        for link in unfinished.links(result):
            if link.get("answer") == unfinished.GAVE_UP:
                stored = (await self._workflow_run(result)).context
                if unfinished.gave_up(link["answer"], unfinished.link_steps(stored, head, link)):
                    return unfinished.out_of_iterations(link["agent"], result)
        if ignored := requests.sent_only_over_http(self._call):  # the look-up was refused
            what = f"ran {head!r} without {ignored}"
            return errors.reported_error(endpoint, what, "the agent has a chain")
        return None

    async def _workflow_run(self, result: RunResult) -> models.WorkflowRun:
        run_id = str(result.metadata["chain"].get("run_id"))
        try:
            operation = in_session(get_run.build(run_id), self._call.session_id)
            return await fetch(self._endpoint, operation, self._deadline)
        except RemoteError as error:
            reason = f"the reason, in workflow run {run_id}, could not be read ({error})"
            return models.WorkflowRun(run_id=run_id, workflow_name="", status="", error=reason)

    def _emit(self, events: Iterable[StreamEvent]) -> None:
        if self._sink:
            for event in events:
                self._sink.emit(event)
