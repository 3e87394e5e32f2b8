"""A WebSocket over a stream, spoken by `websockets`."""

import logging
from collections import deque
from collections.abc import Iterable
from typing import Any

import httpcore
from websockets.client import ClientProtocol
from websockets.exceptions import PayloadTooBig
from websockets.frames import CloseCode
from websockets.protocol import OPEN
from websockets.uri import parse_uri

from astromesh_adk._http.frames import Frame, FrameTooLarge, Refusal
from astromesh_adk._http.tls_async import Stream

# At DEBUG the library logs each header, and so the key. This logger is outside the hierarchy.
_SILENT = logging.Logger("websockets", logging.CRITICAL)


class WebSocket:
    """The library's I/O-free layer follows no redirect and needs no task of its own."""

    def __init__(self, stream: Stream, url: str, max_bytes: int) -> None:
        self._stream = stream
        self._protocol = ClientProtocol(parse_uri(url), max_size=max_bytes, logger=_SILENT)
        self._events: deque[Any] = deque()

    async def handshake(self, headers: Iterable[tuple[str, str]]) -> Refusal | None:
        request = self._protocol.connect()
        request.headers.update(headers)
        self._protocol.send_request(request)
        self._write()
        while not self._events and not self._protocol.handshake_exc:
            self._feed(await self._stream.read())
        if self._events and (response := self._events.popleft()).status_code != 101:
            named = {name.lower(): value for name, value in response.headers.raw_items()}
            return Refusal(response.status_code, named, bytes(response.body or b""))
        if self._protocol.handshake_exc:
            raise httpcore.RemoteProtocolError(self._protocol.handshake_exc)
        return None

    def send(self, text: bytes) -> None:
        if self._protocol.state is OPEN:
            self._protocol.send_text(text)
            self._write()

    def ping(self) -> None:
        if self._protocol.state is OPEN:
            self._protocol.send_ping(b"")
            self._write()

    def say_goodbye(self) -> None:
        if self._protocol.state is OPEN:
            self._protocol.send_close(CloseCode.NORMAL_CLOSURE)
            self._write()

    def has_input(self) -> bool:
        """Returns whether anything has arrived that `receive` has not returned."""
        if not self._events and (data := self._stream.read_nowait()) is not None:
            self._feed(data)
            return True
        return bool(self._events) or self._protocol.state is not OPEN

    async def receive(self) -> Frame:
        """Returns the next frame. A ping has been answered by then."""
        while not self._events:
            if isinstance(self._protocol.parser_exc, PayloadTooBig):
                raise FrameTooLarge
            if self._protocol.state is not OPEN:
                raise httpcore.ReadError(
                    f"closed before the run ended ({self._protocol.parser_exc})"
                )
            self._feed(await self._stream.read())
        frame = self._events.popleft()
        return frame.opcode, frame.data, frame.fin

    def _feed(self, data: bytes) -> None:
        if data:
            self._protocol.receive_data(data)
        else:
            self._protocol.receive_eof()
        self._events += self._protocol.events_received()
        self._write()

    def _write(self) -> None:
        if data := b"".join(self._protocol.data_to_send()):
            self._stream.write(data)
