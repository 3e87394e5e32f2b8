"""A WebSocket over a socket stream, spoken by `websockets`."""

import logging
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import httpcore
from websockets.client import ClientProtocol
from websockets.exceptions import PayloadTooBig
from websockets.frames import DATA_OPCODES, CloseCode
from websockets.protocol import OPEN
from websockets.uri import parse_uri

from astromesh_adk._http.handshake import FrameTooLarge, Refusal
from astromesh_adk._http.tcp_asyncio import SocketStream

T = TypeVar("T")

# At DEBUG the library logs each header, and so the key. This logger is outside the hierarchy.
_SILENT = logging.Logger("websockets", logging.CRITICAL)


class WebSocket:
    """The library's I/O-free layer follows no redirect and needs no task of its own."""

    def __init__(self, stream: SocketStream, url: str, max_bytes: int) -> None:
        self._stream = stream
        self._protocol = ClientProtocol(parse_uri(url), max_size=max_bytes, logger=_SILENT)
        self._events: list[Any] = []

    async def handshake(self, headers: Iterable[tuple[str, str]]) -> Refusal | None:
        request = self._protocol.connect()
        request.headers.update(headers)
        self._protocol.send_request(request)
        while not self._events and not self._protocol.handshake_exc:
            await self._exchange()
        if self._events and (response := self._events.pop(0)).status_code != 101:
            named = {name.lower(): value for name, value in response.headers.raw_items()}
            return Refusal(response.status_code, named, bytes(response.body or b""))
        if self._protocol.handshake_exc:
            raise httpcore.RemoteProtocolError(self._protocol.handshake_exc)
        return None

    async def ask(self, text: bytes, on_frame: Callable[[bytes, bool], T | None]) -> T:
        """Sends a message, then answers pings and passes on frames until one gives a value."""
        if self._protocol.state is OPEN:
            self._protocol.send_text(text)
        while True:
            for frame in self._events:
                if frame.opcode in DATA_OPCODES and (value := on_frame(frame.data, frame.fin)):
                    return value
            if isinstance(self._protocol.parser_exc, PayloadTooBig):
                raise FrameTooLarge
            if self._protocol.state is not OPEN:
                reason = self._protocol.close_rcvd or self._protocol.parser_exc
                raise httpcore.ReadError(f"closed before the run ended ({reason})")
            await self._exchange()

    async def say_goodbye(self) -> None:
        if self._protocol.state is OPEN:
            self._protocol.send_close(CloseCode.NORMAL_CLOSURE)
        await self._send()

    async def _send(self) -> None:
        await self._stream.write(b"".join(self._protocol.data_to_send()))
        await self._stream.flush()

    async def _exchange(self) -> None:
        await self._send()
        if data := await self._stream.read(2**16):
            self._protocol.receive_data(data)
        else:
            self._protocol.receive_eof()
        self._events = self._protocol.events_received()
