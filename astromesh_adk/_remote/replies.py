"""The result and the events that a node's reply, or its frames, amount to."""

from collections.abc import Callable, Iterator
from typing import get_args

import msgspec

from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.ids import new_id
from astromesh_adk._core.json import DECODE_ERRORS
from astromesh_adk._core.results import (
    RunResult,
    StreamEvent,
    run_metadata,
    run_step,
    step_event,
    tool_result_event,
)
from astromesh_adk._core.traces import Step, error_in
from astromesh_adk._core.usage import with_usage
from astromesh_adk._http import errors
from astromesh_adk._remote import gate
from astromesh_node_api import models
from astromesh_node_api.api.agents import open_socket

_EVENTS = open_socket.build("", session_id="").result_type
_EVENT_TYPES = {event.__struct_config__.tag for event in get_args(_EVENTS)}
_decode_event = msgspec.json.Decoder(_EVENTS).decode


class _AnyEvent(msgspec.Struct):
    type: str


def reply_result(endpoint: Endpoint, reply: models.RunReply) -> RunResult:
    result = _result(endpoint, reply, reply.steps)
    result.trace = reply.trace
    result.metadata.update(data=reply.data, chain=reply.chain)
    return result


def replay_steps(result: RunResult, tool_results: bool) -> Iterator[StreamEvent]:
    """Yields the events that a socket would have carried before the answer."""
    last_thought = None
    for step, ran in zip(
        result.steps, gate.steps_that_ran(result.steps, result.trace), strict=True
    ):
        # The calls of one model reply each repeat its text.
        if (thought := step.get("thought")) and thought != last_thought:
            yield StreamEvent("token", str(thought))
        last_thought = thought
        if ran and (tool := step.get("action")):
            call_id, output = new_id(), step.get("observation")
            yield step_event(tool, step.get("action_input"), call_id)
            if tool_results:
                yield tool_result_event(tool, call_id, not error_in(output), output)


def closing_token(result: RunResult, last_token: str = "") -> Iterator[StreamEvent]:
    """Yields whatever of the answer the last token did not hold.

    A socket has no token for the answer after a swarm's hand-over, nor for the gate's notice.
    """
    rest = result.answer
    if rest == last_token or rest.startswith(f"{last_token}\n\n"):
        rest = rest.removeprefix(last_token)
    if rest and not result.blocked:
        yield StreamEvent("token", rest)


class FrameReader:
    """Turns one run's frames into events, and the last one into a result.

    Attributes:
        steps: The tool calls so far.
        last_token: The model's latest text, unless it has called a tool since.
    """

    def __init__(
        self, endpoint: Endpoint, emit: Callable[[StreamEvent, int], None], tool_results: bool
    ) -> None:
        self.steps: list[Step] = []
        self.last_token = ""
        self._endpoint = endpoint
        self._emit = emit
        self._tool_results = tool_results
        self._fragments = bytearray()
        self._running: dict[str | None, str] = {}

    def read(self, data: bytes, final: bool) -> RunResult | None:
        if len(data) + len(self._fragments) > self._endpoint.max_bytes:
            raise errors.frame_too_large(self._endpoint)
        if self._fragments or not final:
            self._fragments += data
            if not final:
                return None
            data, self._fragments = bytes(self._fragments), bytearray()
        try:
            event = _decode_event(data)
        except DECODE_ERRORS as cause:
            if _is_from_a_newer_node(data):
                return None
            raise errors.unreadable(self._endpoint, "a frame", data, cause) from None
        if type(event) is models.TokenEvent:
            self.last_token = event.content
            self._emit(StreamEvent("token", event.content), len(data))
        elif type(event) is models.ToolCallEvent:
            self.last_token = ""
            self.steps.append(run_step(action=event.name, action_input=event.arguments))
            self._running[event.id] = event.name
            self._emit(step_event(event.name, event.arguments, event.id), len(data))
        elif type(event) is models.ToolResultEvent:
            tool = self._running.pop(event.id, None)
            if self._tool_results:
                self._emit(tool_result_event(tool, event.id, bool(event.ok)), len(data))
        elif type(event) is models.ErrorEvent:
            raise errors.event_error(self._endpoint, event)
        elif type(event) is models.DoneEvent:
            return _result(self._endpoint, event, self.steps)
        return None

    def steps_with_reply(self) -> list[Step]:
        """Returns the steps as an HTTP reply would end them: with the model's last text."""
        return [*self.steps, run_step(result=self.last_token)] if self.last_token else self.steps


def _is_from_a_newer_node(frame: bytes) -> bool:
    try:
        return msgspec.json.decode(frame, type=_AnyEvent).type not in _EVENT_TYPES
    except DECODE_ERRORS:
        return False


def _result(
    endpoint: Endpoint, end: models.RunReply | models.DoneEvent, steps: list[Step]
) -> RunResult:
    result: RunResult = RunResult(
        end.answer,
        steps,
        metadata=run_metadata(endpoint.url, end.propuestas),
        blocked=end.blocked,
        guardrail=end.guardrail,
    )
    return with_usage(result, end.usage)
