"""A run on a node: the request, and the result that its reply or its frames amount to."""

import re
from collections.abc import Callable, Iterator
from typing import Any, get_args

import msgspec

from astromesh_adk._agent.call import Call
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.json import DECODE_ERRORS, encode
from astromesh_adk._core.results import (
    PendingCall,
    RunResult,
    StreamEvent,
    run_metadata,
    run_step,
    step_event,
)
from astromesh_adk._core.usage import with_usage
from astromesh_adk._http import errors
from astromesh_node_api import models
from astromesh_node_api.api.agents import open_socket, run_agent
from astromesh_node_api.types import Operation

_ORIGENES: dict[str, models.AgentRunRequestOrigen] = {"human": "humano", "agent": "agente"}
_GATE_ERROR = "confirmacion_requerida"
_GATE_NOTICE = "Para confirmar respondé SI. Voy a ejecutar: "

_EVENTS = open_socket.build("", session_id="").result_type
_EVENT_TYPES = {event.__struct_config__.tag for event in get_args(_EVENTS)}
_decode_event = msgspec.json.Decoder(_EVENTS).decode


class _AnyEvent(msgspec.Struct):
    type: str


class _Gate(msgspec.Struct):
    tool: str
    argumentos: dict[str, Any]


class _Refusal(msgspec.Struct):
    error: str
    pendiente: _Gate


def run_operation(call: Call) -> Operation[models.RunReply]:
    body = models.AgentRunRequest(
        query=call.query,
        session_id=call.session_id,
        context=None if call.context is None else dict(call.context),
        connections=call.connections,
        origen=_ORIGENES[call.origin],
    )
    return run_agent.build(call.agent.name, body=body)


def socket_operation(call: Call) -> Operation[Any]:
    return open_socket.build(call.agent.name, session_id=call.session_id)


def socket_query(call: Call) -> bytes:
    return encode(models.SocketQuery(query=call.query, origen=_ORIGENES[call.origin]))


def failed_chain(reply: models.RunReply) -> str | None:
    """The chain's run id if its head agent failed, which the node reports as an empty success."""
    if reply.chain and reply.chain.get("status") == "failed" and not (reply.answer or reply.steps):
        return str(reply.chain.get("run_id"))
    return None


def reply_result(endpoint: Endpoint, reply: models.RunReply) -> RunResult:
    result = _result(endpoint, reply, reply.steps)
    result.trace = reply.trace
    result.metadata.update(data=reply.data, chain=reply.chain)
    for step in reply.steps:
        if gated := _gated_call(step):
            result.pending = gated
        elif result.pending == PendingCall(step.get("action") or "", step.get("action_input")):
            result.pending = None  # refused once, then confirmed and carried out
    return result


def replay(result: RunResult) -> Iterator[StreamEvent]:
    """The tokens and steps that a socket would have carried for this result."""
    last_thought = None
    for step in result.steps:
        # The calls of one model reply each repeat its text.
        if (thought := step.get("thought")) and thought != last_thought:
            yield StreamEvent("token", str(thought))
        last_thought = thought
        if step.get("action") and not _gated_call(step):
            yield step_event(step["action"], step.get("action_input"))
    if result.answer and not result.blocked:
        yield StreamEvent("token", result.answer)


class FrameReader:
    """Turns one run's frames into events, and at the last one into a result."""

    def __init__(self, endpoint: Endpoint, emit: Callable[[StreamEvent, int], None]) -> None:
        self._endpoint = endpoint
        self._emit = emit
        self._fragments = bytearray()
        self._steps: list[dict[str, Any]] = []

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
            self._emit(StreamEvent("token", event.content), len(data))
        elif type(event) is models.ToolCallEvent:
            self._steps.append(run_step(action=event.name, action_input=event.arguments))
            self._emit(step_event(event.name, event.arguments, event.id), len(data))
        elif type(event) is models.ErrorEvent:
            raise errors.event_error(self._endpoint, event)
        elif type(event) is models.DoneEvent:
            result = _result(self._endpoint, event, self._steps)
            result.pending = _announced_call(event.answer)
            return result
        return None


def _is_from_a_newer_node(frame: bytes) -> bool:
    try:
        return msgspec.json.decode(frame, type=_AnyEvent).type not in _EVENT_TYPES
    except DECODE_ERRORS:
        return False


def _result(
    endpoint: Endpoint, end: models.RunReply | models.DoneEvent, steps: list[dict[str, Any]]
) -> RunResult:
    result: RunResult = RunResult(
        end.answer,
        steps,
        metadata=run_metadata(endpoint.url, end.propuestas),
        blocked=end.blocked,
        guardrail=end.guardrail,
    )
    return with_usage(result, end.usage)


def _gated_call(step: dict[str, Any]) -> PendingCall | None:
    observation = step.get("observation")
    if not isinstance(observation, str) or _GATE_ERROR not in observation:
        return None
    try:
        refusal = msgspec.json.decode(observation, type=_Refusal)
    except DECODE_ERRORS:
        return None
    # Another tool's output could imitate a refusal, to pass one write off as another.
    if refusal.error != _GATE_ERROR or refusal.pendiente.tool != step.get("action"):
        return None
    return PendingCall(refusal.pendiente.tool, refusal.pendiente.argumentos)


def _announced_call(answer: str) -> PendingCall | None:
    """On a socket, the only sign of a gated call is the notice that ends the answer."""
    start = answer.rfind(_GATE_NOTICE)
    if start >= 0 and (tool := re.compile(r"\S+").match(answer, start + len(_GATE_NOTICE))):
        return PendingCall(tool[0], None)
    return None
