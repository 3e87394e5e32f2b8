"""Settings and checks for any TCP socket."""

import contextlib
import select
import socket
from typing import Any

# Probes keep a silent run alive through NAT, and find a dead peer in about a minute.
_OPTIONS = [
    (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
] + [
    (socket.IPPROTO_TCP, getattr(socket, name), value)
    for name, value in (
        ("TCP_KEEPIDLE", 30),
        ("TCP_KEEPALIVE", 30),  # the same, on macOS
        ("TCP_KEEPINTVL", 10),
        ("TCP_KEEPCNT", 3),
    )
    if hasattr(socket, name)
]


def tune(sock: Any) -> None:
    with contextlib.suppress(OSError):  # a peer that has already hung up is noticed on first use
        for option in _OPTIONS:
            sock.setsockopt(*option)


def is_readable(descriptor: int) -> bool:
    """On an idle connection, this means that the server has closed it."""
    if descriptor < 0:
        return True
    if not hasattr(select, "poll"):  # Windows
        return bool(select.select([descriptor], [], [], 0)[0])
    poll = select.poll()
    poll.register(descriptor, select.POLLIN)
    return bool(poll.poll(0))
