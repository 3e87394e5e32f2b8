"""TCP on asyncio, and the pools of each loop."""

import asyncio
import atexit
import contextlib
import os
import threading
from collections import deque
from collections.abc import AsyncGenerator
from typing import Any, Self

import httpcore

from astromesh_adk._http.pool import Pools
from astromesh_adk._http.sockets import is_readable, tune

_MAX_UNREAD_PIECES = 16


class _Scratch(threading.local):
    """Where a loop's reads land. asyncio would allocate as much for each, often with an mmap."""

    def __init__(self) -> None:
        self.buffer = memoryview(bytearray(2**18))


_scratch = _Scratch()


class SocketStream(asyncio.BufferedProtocol):
    """One TCP connection, with one reader at a time. A failed write shows at the next read."""

    _transport: Any
    _socket: Any

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._unread: deque[bytes] = deque()
        self._ended = False
        self._error: Exception | None = None
        self._reader: asyncio.Future[None] | None = None

    @classmethod
    async def connect(cls, host: str, port: int) -> Self:
        stream = cls()
        try:
            await stream._loop.create_connection(lambda: stream, host, port)
        except OSError as error:
            raise httpcore.ConnectError(error) from None
        stream._socket = stream._transport.get_extra_info("socket")
        tune(stream._socket)
        return stream

    def write(self, data: bytes) -> None:
        if not (self._ended or self._transport.is_closing() or self._loop.is_closed()):
            self._transport.write(memoryview(data))

    async def flush(self) -> None:
        """Does nothing: the loop sends what was written."""

    async def read(self) -> bytes:
        """Returns the next bytes, or none at the end."""
        if not (self._unread or self._ended):
            self._transport.resume_reading()
            self._reader = self._loop.create_future()
            await self._reader
        if self._unread:
            return self._unread.popleft()
        if self._error:
            raise httpcore.ReadError(self._error)
        return b""

    def read_nowait(self) -> bytes | None:
        """As `read`, for an idle connection, but returns None if nothing has arrived."""
        if self._unread:
            return self._unread.popleft()
        # The socket itself too: a busy loop may not have seen the server hang up.
        return b"" if self._ended or is_readable(self._socket.fileno()) else None

    def drop(self) -> None:
        if not self._ended:
            self._ended = True
            try:
                self._transport.abort()
            except RuntimeError:
                # The loop is closed, so take the step that it would have been asked to take.
                with contextlib.suppress(AttributeError, RuntimeError):
                    self._transport._call_connection_lost(None)

    hang_up = drop  # what could be sent without waiting has been

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport

    def get_buffer(self, sizehint: int) -> memoryview:
        return _scratch.buffer

    def buffer_updated(self, nbytes: int) -> None:
        self._unread.append(bytes(_scratch.buffer[:nbytes]))
        if len(self._unread) > _MAX_UNREAD_PIECES:
            self._transport.pause_reading()
        self._wake_reader()

    def connection_lost(self, exc: Exception | None) -> None:
        self._ended, self._error = True, exc
        self._wake_reader()

    def _wake_reader(self) -> None:
        if self._reader and not self._reader.done():
            self._reader.set_result(None)


_pools: dict[asyncio.AbstractEventLoop, tuple[Pools, AsyncGenerator[None, None]]] = {}


async def current_pools() -> Pools:
    """A connection works only on the loop that opened it."""
    loop = asyncio.get_running_loop()
    if loop not in _pools:
        _clear_closed_loops()
        pools = Pools()
        _pools[loop] = pools, (keeper := _close_with_loop(loop, pools))
        await anext(keeper)
    return _pools[loop][0]


@atexit.register
def _clear_closed_loops() -> None:
    """For loops that were closed by hand, without shutting down their generators."""
    for loop in list(_pools):
        if loop.is_closed() and (entry := _pools.pop(loop, None)):
            entry[0].forget()


async def _close_with_loop(
    loop: asyncio.AbstractEventLoop, pools: Pools
) -> AsyncGenerator[None, None]:
    """A loop closes its suspended generators as it ends. It has no other hook for that."""
    try:
        yield
    finally:
        # In a forked child it is not listed, and a goodbye would end the parent's sockets.
        if _pools.pop(loop, None) and not loop.is_closed():
            pools.close()
            await asyncio.sleep(0)  # lets the transports close their sockets


_inherited: list[object] = []


def _forget_pools() -> None:
    # Kept, not closed: closing would take the sockets out of the selector that the parent shares.
    _inherited.extend(_pools.values())
    _pools.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_pools)
