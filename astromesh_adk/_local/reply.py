"""One reply of a model, and whether the provider said that it is whole."""

import io
from typing import Any

import msgspec

from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.json import DECODE_ERRORS
from astromesh_adk._core.limits import too_large
from astromesh_adk._http import errors
from astromesh_adk._local.completions import ChatUsage, Choice, Completion, decode_completion
from astromesh_adk._local.provider_state import ProviderState
from astromesh_adk._local.providers import Model
from astromesh_adk._local.reply_calls import CallCollector, ToolCall
from astromesh_adk._local.surrogates import SurrogateMender
from astromesh_adk.exceptions import RemoteError

# The only values of `finish_reason` that mean "whole".
_ANSWERED = ("stop", "complete", "end_turn", "eos", "eos_token", "stop_sequence")
_CALLED = ("tool_calls", "function_call", "tool_call", "tool_use")
# Fields that providers send, and refuse in a request.
_NOT_SENT_BACK = {
    "annotations",
    "channel",
    "executed_tools",
    "function_call",
    "index",
    "metadata",
    "role",
    "tool_call_id",
}
_STATUS_OF_TYPE = {"overloaded_error": 529, "rate_limit_error": 429, "server_error": 500}

_decode_content = msgspec.json.Decoder(str | list[dict[str, Any]] | None).decode
_decode_text = msgspec.json.Decoder(str | None).decode


class Reply:
    """A reply, put together from one completion or from the events of a stream.

    Attributes:
        calls: Its tool calls, once `finish` has found it whole.
        refused: Whether the model refused. `text` is then its refusal.
        usage: What the provider counted, if it said.
    """

    def __init__(self, model: Model, endpoint: Endpoint) -> None:
        self.model = model
        self.endpoint = endpoint
        self.calls: list[ToolCall] = []
        self.refused = False
        self.usage: ChatUsage | None = None
        self.finish_reason: str | None = None
        self._text = io.StringIO(newline="")
        self._refusal = io.StringIO(newline="")
        self._calls = CallCollector()
        self._state = ProviderState()
        self._surrogates = SurrogateMender()
        self._received = 0
        self._has_parts = False
        self._ended_with_usage = False

    @property
    def text(self) -> str:
        if self.refused:
            return self._refusal.getvalue() or "The model refused to answer."
        return self._text.getvalue()

    @property
    def has_text(self) -> bool:
        return self._text.tell() > 0

    @property
    def cost(self) -> float | None:
        """What the provider charged, or else what the tokens come to. None if that is unknown."""
        reported = self.usage.reported_cost if self.usage else None
        if reported:
            return reported
        if self.usage and any(tokens := self.usage.tokens):
            price = self.model.price(*tokens)
            return reported if price is None else price
        return 0.0 if self.model.is_free else reported

    def add(self, data: str | bytes) -> str:
        """Takes a whole completion or one event's data, and returns the text that it added."""
        if data == "[DONE]":
            # A gateway sends this after a broken stream too, so it needs the closing count.
            if self._ended_with_usage and not self.finish_reason:
                self.finish_reason = "stop"
            return ""
        try:
            text = self._add_completion(self._decode(data), data)
        except DECODE_ERRORS as cause:
            data = data.encode() if isinstance(data, str) else data
            raise errors.unreadable(self.endpoint, "a reply", data, cause) from None
        self._received += len(data)  # which is quicker to count, and about the most that is kept
        limit = self.endpoint.max_bytes
        if self._received > limit and self._size() > limit:
            raise too_large(self.endpoint.url, f"A reply from {self.endpoint.url}", limit)
        return text

    def provider_error(self, detail: Any) -> RemoteError:
        """Returns the error for a failure that came inside a 200, with the status it stands for."""
        error = errors.reported_error(self.endpoint, "reported an error", detail)
        match detail:
            case {"code": int(status)} | {"error": {"code": int(status)}} if 400 <= status < 600:
                error.status = status
            case {"type": str(kind)} if kind in _STATUS_OF_TYPE:
                error.status = _STATUS_OF_TYPE[kind]
        return error

    def finish(self) -> None:
        """Raises `RemoteError` unless the reply is whole."""
        reason = (self.finish_reason or "").lower()
        calls = self._calls.finish()
        self.refused = reason == "refusal" or bool(reason and self._refusal.tell())
        if self.refused:
            return
        if reason in _ANSWERED or (reason in _CALLED and calls):
            self.calls = calls
            return
        detail = {"error": f"finish_reason is {self.finish_reason!r}", "text": self.text}
        if reason == "length":
            # Never with a call: one that was cut before its arguments would run on its defaults.
            if self.model.has_token_limit and self.text.strip() and not calls:
                return
            detail["hint"] = "allow more max_tokens in model_config, or send less"
        elif reason in _CALLED:
            detail["hint"] = "the reply holds no call"
        raise errors.reported_error(self.endpoint, "broke off its reply", detail)

    def message(self) -> dict[str, Any]:
        """Returns the reply as an entry of the conversation.

        Under `native`, it also holds the provider's own form, which only its author is sent.
        """
        plain: dict[str, Any] = {"role": "assistant", "content": self.text}
        if self.calls:
            plain.update(content=self.text or None, tool_calls=list(map(_call_entry, self.calls)))
        native = plain | self._state.fields()
        if self.calls:
            native["tool_calls"] = [_call_entry(call) | call.state.fields() for call in self.calls]
        return plain | {"native": {(self.model.endpoint, self.model.name): native}}

    def _size(self) -> int:
        return self._text.tell() + self._refusal.tell() + self._calls.size + self._state.size

    def _decode(self, data: str | bytes) -> Completion:
        try:
            return decode_completion(data)
        except DECODE_ERRORS:
            text = data if isinstance(data, str) else data.decode()
            return decode_completion(self._surrogates.mend(text))

    def _add_completion(self, completion: Completion, data: str | bytes) -> str:
        groq = completion.x_groq
        usage = completion.usage or (groq.usage if groq else None)
        self.usage = usage or self.usage
        if error := completion.error or (groq and groq.error):
            raise self.provider_error(error)
        if completion.object == "error":
            raise self.provider_error(msgspec.json.decode(data))
        text, size = "", self._size() if usage else None
        for choice in completion.choices or ():
            if not choice.index:  # with `n` above 1, the other choices are other answers
                text += self._add_choice(choice)
        # Some servers send a running count with every piece. The closing one comes alone.
        self._ended_with_usage = bool(usage and usage.completion_tokens and size == self._size())
        return text

    def _add_choice(self, choice: Choice) -> str:
        if choice.error:
            raise self.provider_error(choice.error)
        whole = choice.delta is None and choice.message is not None
        reason = choice.finish_reason or ("stop" if whole else None)
        # A later "stop" does not mend a reply that was broken off.
        if reason and self.finish_reason in (None, "stop"):
            self.finish_reason = reason
        text = ""
        for key, value in ((choice.message if whole else choice.delta) or {}).items():
            if key == "content":
                text = self._add_content(_decode_content(value))
            elif key == "tool_calls":
                self._calls.add(value, whole)
            elif key == "refusal":
                self._refusal.write(_decode_text(value) or "")
            elif key not in _NOT_SENT_BACK:
                self._state.add(key, msgspec.json.decode(value), in_pieces=True)
        return text

    def _add_content(self, content: str | list[dict[str, Any]] | None) -> str:
        if not content:
            return ""
        if isinstance(content, str):
            text = content
            if self._has_parts:
                self._state.add("content", [{"type": "text", "text": text}], in_pieces=False)
        else:
            # Mistral's thinking comes as parts of the content, and goes back as such.
            if not self._has_parts and self.has_text:
                self._state.add("content", [{"type": "text", "text": self.text}], in_pieces=False)
            self._has_parts = True
            self._state.add("content", content, in_pieces=False)
            self._refusal.write(_text_of(content, "refusal"))
            text = _text_of(content, "text")
        self._text.write(text)
        return text


def _text_of(parts: list[dict[str, Any]], kind: str) -> str:
    texts = [part.get(kind) or "" for part in parts if part.get("type", "text") == kind]
    return "".join(msgspec.convert(texts, list[str]))


def _call_entry(call: ToolCall) -> dict[str, Any]:
    # Some servers refuse a history that holds arguments which are not a JSON object.
    arguments = call.text if isinstance(call.arguments, dict) else "{}"
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}
