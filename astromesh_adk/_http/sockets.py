"""Settings and checks for any TCP socket."""

import select
import socket
from typing import Any

READ_BYTES = 2**16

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
        ("TCP_USER_TIMEOUT", 60_000),  # no probe goes while sent bytes wait for their receipt
    )
    if hasattr(socket, name)
]


def tune(sock: Any) -> None:
    try:
        for option in _OPTIONS:
            sock.setsockopt(*option)
    except OSError as error:
        if not error.errno:  # with one, it is a peer that has hung up, as the first read will show
            raise


def is_readable(descriptor: int) -> bool:
    """Returns whether a read would return at once."""
    if descriptor < 0:
        return True
    if not hasattr(select, "poll"):  # Windows
        return bool(select.select([descriptor], [], [], 0)[0])
    poll = select.poll()
    poll.register(descriptor, select.POLLIN)
    return bool(poll.poll(0))
