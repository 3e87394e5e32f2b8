"""TCP on blocking sockets, and the process's pools.

An `OSError` with no `errno` did not come from the network. It is the `TimeoutError` of a caller's
signal handler, and passes through.
"""

import atexit
import contextlib
import ipaddress
import os
import socket
from typing import Any, Self

import httpcore

from astromesh_adk._concurrency.tasks_threads import interruptible, outcome_of, time_left, within
from astromesh_adk._concurrency.thread_call import ThreadCall
from astromesh_adk._core.deadline import CONNECT_TIMEOUT, Deadline
from astromesh_adk._http.pool import Pools
from astromesh_adk._http.sockets import READ_BYTES, is_readable, tune
from astromesh_adk.exceptions import RemoteTimeoutError


class SocketStream:
    """One TCP connection. What is written goes out at the next read or flush, in one packet."""

    def __init__(self, sock: socket.socket) -> None:
        tune(sock)
        self._socket = sock
        self._unsent: list[bytes] = []

    @classmethod
    def connect(cls, host: str, port: int) -> Self:
        try:
            *others, last = _addresses(host, port)
            for address in others:
                # One that is silent may use half of the time that is left.
                share = Deadline((time_left() or CONNECT_TIMEOUT) / 2, None)
                try:
                    with within(share):
                        return cls._connect_to(*address)
                except OSError as error:
                    if not (error.errno or isinstance(error, RemoteTimeoutError)):
                        raise
            return cls._connect_to(*last)
        except OSError as error:
            raise (httpcore.ConnectError(error) if error.errno else error) from None

    @classmethod
    def _connect_to(cls, family: int, address: Any) -> Self:
        def connect(seconds: float | None) -> None:
            stream._socket.settimeout(seconds)
            stream._socket.connect(address)

        stream = cls(socket.socket(family))
        try:
            interruptible(connect, stream._wake)
        except BaseException:
            stream.drop()
            raise
        return stream

    def write(self, data: bytes) -> None:
        self._unsent.append(data)

    def flush(self) -> None:
        unsent = memoryview(b"".join(self._unsent))
        self._unsent.clear()

        def send(seconds: float | None) -> int:
            self._socket.settimeout(seconds)
            return self._socket.send(unsent)

        try:
            while unsent:
                unsent = unsent[interruptible(send, self._wake) :]
        except OSError as error:
            # A server may answer before it has read everything. The next read tells which it was.
            if not error.errno:
                raise

    def read(self) -> bytes:
        """Returns the next bytes, or none at the end."""
        if self._unsent:
            self.flush()
        try:
            return interruptible(self._receive, self._wake)
        except OSError as error:
            raise (httpcore.ReadError(error) if error.errno else error) from None

    def read_nowait(self) -> bytes | None:
        """As `read`, for an idle connection, but returns None if nothing has arrived."""
        return self.read() if is_readable(self._socket.fileno()) else None

    def hang_up(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.settimeout(0)
            self._socket.send(b"".join(self._unsent))
        self.drop()

    def drop(self) -> None:
        self._socket.close()

    def _receive(self, seconds: float | None) -> bytes:
        self._socket.settimeout(seconds)
        return self._socket.recv(READ_BYTES)

    def _wake(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)


def _addresses(host: str, port: int) -> list[tuple[int, Any]]:
    with contextlib.suppress(ValueError):
        is_v6 = ipaddress.ip_address(host).version == 6
        return [(socket.AF_INET6 if is_v6 else socket.AF_INET, (host, port))]
    # On a thread, because nothing can interrupt the system's resolver.
    (lookup := ThreadCall(lambda: socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))).start()
    return [(found[0], found[4]) for found in outcome_of(lookup)]


_pools = Pools()


def current_pools() -> Pools:
    return _pools


def _renew_pools() -> None:
    global _pools
    _pools.forget()
    _pools = Pools()


atexit.register(lambda: _pools.close())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_pools)
