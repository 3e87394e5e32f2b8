"""TCP and TLS on blocking sockets, for httpcore and for the WebSocket, and the process's pool."""

import atexit
import contextlib
import ipaddress
import os
import socket
import ssl
from collections.abc import Callable, Iterator
from typing import Any, Self

import httpcore

from astromesh_adk._concurrency.tasks_threads import interruptible, outcome_of, time_left
from astromesh_adk._concurrency.thread_call import ThreadCall
from astromesh_adk._core.deadline import CONNECT_TIMEOUT, Deadline
from astromesh_adk._http.pool import Pool
from astromesh_adk._http.sockets import is_readable, tune


class SocketStream(httpcore.NetworkStream):
    """One TCP connection. What is written goes out at the next read or flush, in one packet."""

    def __init__(self, sock: socket.socket) -> None:
        tune(sock)
        self._socket = sock
        self._unsent: list[bytes] = []

    @classmethod
    def connect(cls, host: str, port: int) -> Self:
        with _connecting() as limit:
            *others, last = _addresses(host, port)
            for address in others:
                with contextlib.suppress(OSError):
                    return cls(socket.create_connection((address, port), limit() / 2))
            return cls(socket.create_connection((last, port), limit()))

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: Any = None
    ) -> Self:
        with _connecting() as limit:
            self._socket.settimeout(limit())
            self._socket = ssl_context.wrap_socket(self._socket, server_hostname=server_hostname)
        return self

    def write(self, buffer: bytes, timeout: Any = None) -> None:
        self._unsent.append(buffer)

    def flush(self) -> None:
        unsent = memoryview(b"".join(self._unsent))
        self._unsent.clear()

        def send(seconds: float | None) -> int:
            self._socket.settimeout(seconds)
            return self._socket.send(unsent)

        # A server may answer before it has read everything. The next read tells which it was.
        with contextlib.suppress(OSError):
            while unsent:
                unsent = unsent[interruptible(send, self._wake) :]

    def read(self, max_bytes: int, timeout: Any = None) -> bytes:
        def receive(seconds: float | None) -> bytes:
            self._socket.settimeout(seconds)
            return self._socket.recv(max_bytes)

        if self._unsent:
            self.flush()
        try:
            return interruptible(receive, self._wake)
        except OSError as error:
            raise httpcore.ReadError(error) from None

    def get_extra_info(self, info: str) -> Any:
        return is_readable(self._socket.fileno()) if info == "is_readable" else None

    def drop(self) -> None:
        self._socket.close()

    def close(self) -> None:
        self.drop()

    def _wake(self) -> None:
        # Not SSLSocket.shutdown, which would switch TLS off under the thread that is using it.
        with contextlib.suppress(OSError):
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)


@contextlib.contextmanager
def _connecting() -> Iterator[Callable[[], float]]:
    """Returns a function for the seconds that are left to connect."""
    limit = Deadline(CONNECT_TIMEOUT, None)
    try:
        yield lambda: max(0.001, min(time_left() or CONNECT_TIMEOUT, limit.left()))
    except OSError as error:
        time_left()
        raise httpcore.ConnectError(error) from None


def _addresses(host: str, port: int) -> list[str]:
    with contextlib.suppress(ValueError):
        return [str(ipaddress.ip_address(host))]
    # On a thread, because nothing can interrupt the system's resolver.
    (lookup := ThreadCall(lambda: socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))).start()
    return [found[4][0] for found in outcome_of(lookup)]


_pool = Pool()


def current_pool() -> Pool:
    return _pool


def _renew_pool() -> None:
    """In a forked child this closes only the child's copies; the parent's connections live on."""
    global _pool
    _pool.clear()
    _pool = Pool()


atexit.register(_renew_pool)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_pool)
