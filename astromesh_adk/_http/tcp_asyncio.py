"""TCP and TLS on asyncio, for httpcore and for the WebSocket, and a pool for each loop."""

import asyncio
import atexit
import contextlib
import functools
import os
import ssl
from collections import deque
from collections.abc import AsyncGenerator, Callable
from typing import Any, Self, TypeVar

import httpcore

from astromesh_adk._concurrency.tasks_asyncio import Signal
from astromesh_adk._core.deadline import CONNECT_TIMEOUT
from astromesh_adk._http.pool import Pool
from astromesh_adk._http.sockets import is_readable, tune

T = TypeVar("T")

_MAX_UNREAD_PIECES = 16


class SocketStream(asyncio.Protocol, httpcore.AsyncNetworkStream):
    """One TCP connection. What is written goes out at the next read or flush, in one packet."""

    _transport: Any
    _socket: Any

    def __init__(self) -> None:
        self._unread: deque[bytes] = deque()
        self._unsent: list[bytes] = []
        self._ended = False
        self._error: Exception | None = None
        self._changed = Signal()
        self._tls: ssl.SSLObject | None = None

    @classmethod
    async def connect(cls, host: str, port: int) -> Self:
        stream = cls()
        await _connecting(asyncio.get_running_loop().create_connection(lambda: stream, host, port))
        stream._socket = stream._transport.get_extra_info("socket")
        tune(stream._socket)
        return stream

    async def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: Any = None
    ) -> Self:
        # Not asyncio's TLS, which keeps a 256 kB buffer for each connection.
        self._encrypted_in, self._encrypted_out = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = ssl_context.wrap_bio(
            self._encrypted_in, self._encrypted_out, False, server_hostname
        )
        await _connecting(self._tls_step(self._tls.do_handshake))
        return self

    async def write(self, buffer: bytes, timeout: Any = None) -> None:
        self._unsent.append(buffer)

    async def flush(self) -> None:
        data = memoryview(b"".join(self._unsent))
        self._unsent.clear()
        if self._tls:
            with contextlib.suppress(OSError):  # the next read reports it
                while data:
                    data = data[self._tls.write(data) :]
            data = memoryview(self._encrypted_out.read())
        if data and not self._transport.is_closing():
            self._transport.write(data)

    async def read(self, max_bytes: int, timeout: Any = None) -> bytes:
        try:
            if self._tls is None:
                return await self._receive()
            await self.flush()
            return await self._tls_step(functools.partial(self._tls.read, max_bytes))
        except ssl.SSLEOFError:
            return b""
        except OSError as error:
            raise httpcore.ReadError(error) from None

    async def _receive(self) -> bytes:
        await self.flush()
        if not (self._unread or self._ended):
            self._transport.resume_reading()
            await self._changed.wait_until(lambda: self._unread or self._ended, None)
        if self._unread:
            return self._unread.popleft()
        if self._error:
            raise self._error
        return b""

    async def _tls_step(self, step: Callable[[], T]) -> T:
        while True:
            with contextlib.suppress(ssl.SSLWantReadError):
                return step()
            if data := await self._receive():
                self._encrypted_in.write(data)
            else:
                self._encrypted_in.write_eof()

    def get_extra_info(self, info: str) -> Any:
        if info == "is_readable":
            # The socket itself too: a busy loop may not have seen the server hang up.
            return self._ended or bool(self._unread) or is_readable(self._socket.fileno())
        return None

    def drop(self) -> None:
        if not self._ended:
            self._ended = True
            try:
                self._transport.abort()
            except RuntimeError:
                # The loop is closed, so take the step that it would have been asked to take.
                with contextlib.suppress(AttributeError, RuntimeError):
                    self._transport._call_connection_lost(None)

    async def aclose(self) -> None:
        self.drop()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._unread.append(data)
        if len(self._unread) > _MAX_UNREAD_PIECES:
            self._transport.pause_reading()
        self._changed.notify()

    def connection_lost(self, exc: Exception | None) -> None:
        self._ended, self._error = True, exc
        self._changed.notify()


async def _connecting(step: Any) -> Any:
    try:
        async with asyncio.timeout(CONNECT_TIMEOUT):
            return await step
    except OSError as error:
        raise httpcore.ConnectError(str(error) or "no answer while connecting") from None


_pools: dict[asyncio.AbstractEventLoop, tuple[Pool, AsyncGenerator[None, None]]] = {}


async def current_pool() -> Pool:
    """A connection works only on the loop that opened it."""
    loop = asyncio.get_running_loop()
    if loop not in _pools:
        _clear_closed_loops()
        pool = Pool()
        _pools[loop] = pool, (keeper := _close_with_loop(loop, pool))
        await anext(keeper)
    return _pools[loop][0]


@atexit.register
def _clear_closed_loops() -> None:
    """For loops that were closed by hand, without shutting down their generators."""
    for loop in list(_pools):
        if loop.is_closed() and (entry := _pools.pop(loop, None)):
            entry[0].clear()


async def _close_with_loop(
    loop: asyncio.AbstractEventLoop, pool: Pool
) -> AsyncGenerator[None, None]:
    """A loop closes its suspended generators as it ends. It has no other hook for that."""
    try:
        yield
    finally:
        _pools.pop(loop, None)
        if not loop.is_closed():
            pool.clear()
            await asyncio.sleep(0)  # lets the transports close their sockets


_inherited: list[object] = []


def _forget_pools() -> None:
    # Kept, not closed: closing would take the sockets out of the selector that the parent shares.
    _inherited.extend(_pools.values())
    _pools.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_pools)
