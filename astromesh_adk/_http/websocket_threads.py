"""A WebSocket over a stream, spoken by `websocket-client`."""

import io
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

import httpcore
import websocket

from astromesh_adk._core.ids import new_id
from astromesh_adk._http.frames import Frame, FrameTooLarge, Refusal
from astromesh_adk._http.http11 import ResponseParser
from astromesh_adk._http.sockets import READ_BYTES
from astromesh_adk._http.tls_sync import Stream

_MAX_REFUSAL_BYTES = 2**20
_UPGRADE_HEAD = re.compile(rb"(?s)\A.*?/1\.\d +101.*?\n\r?\n")
_UPGRADE_HEADERS = b"connection", b"upgrade", b"sec-websocket-accept"


class _Refused(Exception):
    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal


def _read_upgrade(stream: Stream) -> bytes:
    """Returns the handshake's response with only the headers that the library has to check.

    It would follow a redirect, keep cookies for the whole process, and raise on an unusual one.
    """
    response, data = ResponseParser(), bytearray()
    while not response.complete and len(data) < _MAX_REFUSAL_BYTES:
        response.feed(piece := stream.read())
        data += piece
    if response.status != 101:
        named = {name.decode(): value.decode("latin-1") for name, value in response.headers}
        raise _Refused(Refusal(response.status, named, b"".join(response.body)))
    lines = [b"%b: %b\r\n" % pair for pair in response.headers if pair[0] in _UPGRADE_HEADERS]
    return b"HTTP/1.1 101\r\n%b\r\n%b" % (b"".join(lines), _UPGRADE_HEAD.sub(b"", data, 1))


class _LimitedSocket:
    """What the library takes for a socket. It has no buffer or size limit of its own."""

    def __init__(self, stream: Stream) -> None:
        self.allowance = 0
        self._stream = stream
        self._buffer, self._size = io.BytesIO(), 0

    def recv(self, size: int) -> bytes:
        if data := self._buffer.read(size):
            return data
        if self.allowance < 0:
            raise FrameTooLarge
        self._fill(self._stream.read() if self._size else _read_upgrade(self._stream))
        return self._buffer.read(size)

    def has_input(self) -> bool:
        if self._buffer.tell() == self._size and (data := self._stream.read_nowait()) is not None:
            self._fill(data)
        return self._buffer.tell() < self._size

    def _fill(self, data: bytes) -> None:
        if not data:
            raise httpcore.ReadError("closed before the run ended")
        self.allowance -= len(data)
        self._buffer, self._size = io.BytesIO(data), len(data)

    def send(self, data: bytes) -> int:
        self._stream.write(data)
        return len(data)

    def gettimeout(self) -> float:
        return 0  # the stream does the waiting

    def close(self) -> None:
        self._stream.drop()


class WebSocket:
    """The stream is already connected, so the library never chooses a proxy or checks TLS."""

    def __init__(self, stream: Stream, url: str, max_bytes: int) -> None:
        self._stream = stream
        self._url = urlsplit(url)
        self._max_bytes = max_bytes
        self._socket = _LimitedSocket(stream)
        # Validating UTF-8 in Python is slow, and the JSON decoder does it anyway.
        self._client: Any = websocket.WebSocket(
            fire_cont_frame=True, skip_utf8_validation=True, enable_multithread=False
        )

    def handshake(self, headers: Iterable[tuple[str, str]]) -> Refusal | None:
        try:
            self._client.connect(
                # The library keeps one cookie jar for the process, and looks in it by this name.
                self._url._replace(netloc=new_id()).geturl(),
                host=self._url.netloc,
                header=dict(headers),
                socket=self._socket,
                suppress_origin=True,
            )
        except _Refused as refused:
            return refused.refusal
        except websocket.WebSocketException as error:
            raise httpcore.RemoteProtocolError(error) from None
        return None

    def send(self, text: bytes) -> None:
        self._client.send(text)

    def ping(self) -> None:
        self._client.ping()

    def say_goodbye(self) -> None:
        if self._client.connected:
            self._client.send_close()

    def has_input(self) -> bool:
        """Returns whether anything has arrived that `receive` has not returned."""
        return self._socket.has_input()

    def receive(self) -> Frame:
        """Returns the next frame. A ping's answer goes out before the next wait."""
        self._socket.allowance = self._max_bytes + READ_BYTES
        try:
            opcode, frame = self._client.recv_data_frame(control_frame=True)
        except websocket.WebSocketException as error:
            raise httpcore.ReadError(error) from None
        return opcode, frame.data, frame.fin
