# Generated from request_async.py by scripts/make_sync.py. Do not edit.
"""One request to a model. It has no side effects, so it is repeated until output has begun."""

from collections.abc import Callable
from typing import Any

import msgspec

from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.json import DECODE_ERRORS
from astromesh_adk._http.encoding import BodyDecoder
from astromesh_adk._http.retries import LONGEST_BACKOFF
from astromesh_adk._http.sse_sync import each_event, is_event_stream
from astromesh_adk._http.transport_sync import body_pieces, request
from astromesh_adk._local.providers import Model
from astromesh_adk._local.reply import Reply
from astromesh_adk._local.silence import SilenceLimit
from astromesh_adk.exceptions import ConnectionLostError, RemoteError
from astromesh_node_api.types import Operation


class ChatRequest:
    """Sends a request and reads its reply.

    Attributes:
        reply: What the latest attempt received.
        output_began: Whether any text went to `on_text`.
    """

    def __init__(
        self,
        model: Model,
        endpoint: Endpoint,
        silence: SilenceLimit,
        on_text: Callable[[str], None] | None,
        *,
        may_retry: bool,
    ) -> None:
        self.reply = Reply(model, endpoint)
        self.output_began = False
        self._silence = silence
        self._on_text = on_text
        self._may_retry = may_retry

    def send(self, operation: Operation[Any], deadline: Deadline) -> None:
        endpoint = self.reply.endpoint
        request(endpoint, operation, deadline, self._read, may_repeat=self._may_repeat)

    def _may_repeat(self, error: RemoteError) -> bool:
        # OpenAI says 429 to an account with no credit too, and waiting does not help with that.
        if self.output_began or not self._may_retry or "insufficient_quota" in str(error.detail):
            return False
        self._silence.restart(after=(error.retry_after or 0) + LONGEST_BACKOFF)
        return True

    def _read(self, response: Any, decoder: BodyDecoder) -> None:
        reply = self.reply = Reply(self.reply.model, self.reply.endpoint)
        # Some servers stream when they were not asked to, and some do not when they were.
        if not is_event_stream(response):
            self._add(b"".join([piece for piece in body_pieces(response, decoder)]))
            return
        each_event(response, decoder, self._add_event)
        if not reply.finish_reason:
            url, detail = reply.endpoint.url, {"text": reply.text}
            message = f"{url} ended its stream with no finish_reason."
            raise ConnectionLostError(message, detail=detail, url=url)

    def _add_event(self, kind: str, data: str) -> None:
        if kind == "error":
            raise self.reply.provider_error(_parsed(data))
        if data and kind != "ping":
            self._silence.restart()
            self._add(data.strip())

    def _add(self, data: str | bytes) -> None:
        if (text := self.reply.add(data)) and self._on_text:
            if not self.output_began:
                self.output_began = True
                self._silence.output_began()
            self._on_text(text)


def _parsed(data: str) -> Any:
    try:
        detail = msgspec.json.decode(data)
    except DECODE_ERRORS:
        return data
    return detail.get("error") or detail if isinstance(detail, dict) else detail
