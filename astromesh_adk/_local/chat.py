"""The OpenAI-compatible chat format: messages, the request, and a reply that comes in pieces."""

import io
from collections.abc import Iterable
from typing import Any

import attrs
import msgspec

from astromesh_adk._core.chunks import new_id
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.json import DECODE_ERRORS, encode
from astromesh_adk._core.limits import too_large
from astromesh_adk._http import errors
from astromesh_adk._local.providers import Model
from astromesh_adk._tools.tool import Tool
from astromesh_node_api.types import Operation

ChatMessage = dict[str, Any]
Content = str | list[dict[str, Any]]

# OpenAI's and vLLM's reasons for a reply that the model did not finish. Any other counts as whole.
_BROKEN_OFF = {"length", "content_filter", "abort", "error", "repetition"}


class _Function(msgspec.Struct):
    name: str | None = None
    arguments: Any = None


class _CallPiece(msgspec.Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Delta(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_CallPiece] | None = None


class _Choice(msgspec.Struct):
    message: _Delta | None = None
    delta: _Delta | None = None
    finish_reason: str | None = None


class _Cached(msgspec.Struct):
    cached_tokens: int | None = None


class ChatUsage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _Cached | None = None
    cost: float | None = None


class Completion(msgspec.Struct):
    """A whole reply, or one event of a streamed one."""

    choices: list[_Choice] | None = None
    usage: ChatUsage | None = None
    error: Any = None


_decode_completion = msgspec.json.Decoder(Completion).decode


@attrs.define
class ToolCall:
    id: str
    name: str = ""
    pieces: list[str] = attrs.Factory(list)

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip() or "{}"

    @property
    def arguments(self) -> Any:
        """The parsed arguments, or the model's text if that is not JSON."""
        text = "".join(self.pieces)
        try:
            return msgspec.json.decode(text.strip() or "{}")
        except DECODE_ERRORS:
            return text


class Reply:
    """One model reply, put together from one completion or from many."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.calls: list[ToolCall] = []
        self.usage = ChatUsage()
        self.finish_reason: str | None = None
        self.endpoint = endpoint
        self._text = io.StringIO(newline="")
        self._reasoning = io.StringIO(newline="")
        self._open_calls: dict[int | None, ToolCall] = {}
        self._streamed_bytes = 0

    @property
    def text(self) -> str:
        return self._text.getvalue()

    def add_event(self, data: str) -> str:
        """Takes one server-sent event's data, and returns the text that it added."""
        if data == "[DONE]":
            self.finish_reason = self.finish_reason or "stop"
            return ""
        self._streamed_bytes += len(data)
        url, limit = self.endpoint.url, self.endpoint.max_bytes
        if self._streamed_bytes > limit:
            raise too_large(url, f"A reply from {url}", limit)
        try:
            return self.add(_decode_completion(data))
        except DECODE_ERRORS as cause:
            raise errors.unreadable(self.endpoint, "an event", data.encode(), cause) from None

    def add(self, completion: Completion) -> str:
        if completion.error:
            raise errors.reported_error(self.endpoint, "reported an error", completion.error)
        self.usage = completion.usage or self.usage
        if not completion.choices:
            return ""
        choice = completion.choices[0]
        self.finish_reason = choice.finish_reason or self.finish_reason
        if choice.message:
            self.finish_reason = self.finish_reason or "stop"
        if (delta := choice.delta or choice.message) is None:
            return ""
        for piece in delta.tool_calls or ():
            self._add_call(piece, whole=choice.delta is None)
        self._reasoning.write(delta.reasoning_content or "")
        text = delta.content or delta.refusal or ""
        self._text.write(text)
        return text

    def check_whole(self, model: Model) -> None:
        reason = self.finish_reason
        if not reason:
            raise errors.reported_error(self.endpoint, "sent no complete reply", None)
        if reason not in _BROKEN_OFF:
            return
        detail = {"error": f"finish_reason is {reason!r}", "text": self.text}
        if reason == "length":
            # Never with a call: one that was cut before its arguments would run on its defaults.
            if model.has_token_limit and self.text.strip() and not self.calls:
                return
            detail["hint"] = "allow more max_tokens in model_config, or send less"
        raise errors.reported_error(self.endpoint, "broke off its reply", detail)

    def message(self) -> ChatMessage:
        """The reply as the next request has to repeat it."""
        calls = [
            {
                "id": call.id,
                "type": "function",
                # Some servers refuse a history that holds arguments which are not a JSON object.
                "function": {"name": call.name, "arguments": _object_json(call.arguments)},
            }
            for call in self.calls
        ]
        message: ChatMessage = {"role": "assistant", "content": self.text}
        if calls:
            message.update(content=self.text or None, tool_calls=calls)
        reasoning = self._reasoning.getvalue()
        return message | {"reasoning_content": reasoning} if reasoning else message

    def _add_call(self, piece: _CallPiece, whole: bool) -> None:
        call = self._open_calls.get(piece.index)
        # Some servers give every call the same index, or none: a new id then starts a new call.
        if whole or call is None or (piece.id and piece.id != call.id):
            call = self._open_calls[piece.index] = ToolCall(piece.id or f"call_{new_id()}")
            self.calls.append(call)
        if function := piece.function:
            call.name = call.name or function.name or ""
            arguments = function.arguments or ""
            call.pieces.append(arguments if isinstance(arguments, str) else _object_json(arguments))


def _object_json(arguments: Any) -> str:
    return msgspec.json.encode(arguments).decode() if isinstance(arguments, dict) else "{}"


def opening_messages(
    system_prompt: str,
    history: Iterable[tuple[Content, str | ChatMessage]],
    query: Content,
    output_schema: dict[str, Any] | None = None,
) -> list[ChatMessage]:
    if output_schema:
        # In the prompt, because Anthropic ignores `response_format`.
        rule = "Give your final answer as JSON alone, valid under this JSON Schema:"
        system_prompt = f"{system_prompt}\n\n{rule}\n{encode(output_schema).decode()}".lstrip()
    messages: list[ChatMessage] = (
        [{"role": "system", "content": system_prompt}] if system_prompt else []
    )
    for question, answer in history:
        messages += [
            {"role": "user", "content": question},
            {"role": "assistant", "content": answer} if isinstance(answer, str) else answer,
        ]
    return [*messages, {"role": "user", "content": query}]


def tool_message(call: ToolCall, observation: str) -> ChatMessage:
    return {"role": "tool", "tool_call_id": call.id, "content": observation}


def chat_operation(
    model: Model,
    messages: list[ChatMessage],
    tools: Iterable[Tool[..., Any]],
    output_schema: dict[str, Any] | None,
    stream: bool,
) -> Operation[Completion]:
    body = model.parameters | {"model": model.name, "messages": messages, "stream": stream}
    functions = [
        {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        for tool in tools
    ]
    if functions:
        body["tools"] = [{"type": "function", "function": function} for function in functions]
    elif output_schema and output_schema.get("type") == "object":
        # Not beside tools: a server that enforces the schema could then call none of them.
        schema = {"name": "output", "schema": output_schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    if stream:
        body["stream_options"] = {"include_usage": True}
    return Operation(method="POST", path="/chat/completions", result_type=Completion, body=body)
