"""What is kept open between calls.

httpx's own pool looks at every connection for every request, which is quadratic under load.
Here each connection has a transport to itself, and only idle ones are listed.
"""

import time
from collections.abc import Hashable
from typing import Any, NamedTuple, Protocol

import httpcore

from astromesh_adk._http.route import Route

# The node closes an idle connection at 5 s; a request sent just then would be lost.
IDLE_SECONDS = 4.0
# The node waits 20 s for the answer to a ping, so an idle socket needs no reader for this long.
SOCKET_IDLE_SECONDS = 15.0
MAX_IDLE = 100


class Poolable(Protocol):
    def hang_up(self) -> None:
        """Closes it, with any goodbye that can be sent without waiting."""

    def drop(self) -> None:
        """Closes it, and sends nothing."""


class Pool:
    """Idle things, handed out newest first. No timer runs: old ones go when the pool is used.

    It has no lock, which a fork or a signal handler's exception could leave held. Whoever pops
    an item from the dictionary owns it.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._idle: dict[Poolable, tuple[float, Route, Hashable]] = {}

    def take(self, route: Route, purpose: Hashable = None) -> Any:
        """Returns one that was given with that route and purpose, or None."""
        self._trim()
        for item, (_, its_route, its_purpose) in reversed(self._idle.copy().items()):
            if its_purpose == purpose and its_route == route and self._claim(item):
                return item
        return None

    def give(self, item: Poolable, route: Route, purpose: Hashable = None) -> None:
        self._idle[item] = time.time(), route, purpose
        if len(self._idle) > MAX_IDLE:
            self._trim()

    def close(self, route: Route | None) -> None:
        for item, (_, its_route, _) in self._idle.copy().items():
            if route in (None, its_route) and self._claim(item):
                item.hang_up()

    def forget(self) -> None:
        for item in self._idle.copy():
            item.drop()

    def _claim(self, item: Poolable) -> bool:
        return self._idle.pop(item, None) is not None

    def _trim(self) -> None:
        now = time.time()  # the monotonic clock would not count a laptop's sleep
        for item, (given, _, _) in self._idle.copy().items():
            if abs(now - given) <= self._seconds and len(self._idle) <= MAX_IDLE:
                break
            if self._claim(item):
                item.hang_up()


class Handshakes(NamedTuple):
    """The recent WebSocket handshakes on a route. Load can slow one, so the quickest counts."""

    last: float
    quickest: float
    are_frequent: bool


class Pools:
    """Those of one event loop, or of the process's threads.

    Attributes:
        connections: HTTP connections that have served a request.
        spares: Streams that were dialled ahead of need. Only a WebSocket's handshake goes on one,
            since that is safe to repeat.
        sockets: WebSockets whose run has ended.
        dialling: The routes on which a spare is being dialled.
    """

    def __init__(self) -> None:
        self.connections = Pool(IDLE_SECONDS)
        self.spares = Pool(SOCKET_IDLE_SECONDS)
        self.sockets = Pool(SOCKET_IDLE_SECONDS)
        self._recent: dict[Route, Handshakes] = {}
        self.dialling: set[Route] = set()

    def take_connection(self, route: Route) -> Any:
        """Returns the transport of an idle connection that the server has not closed, or None."""
        while (transport := self.connections.take(route)) and transport.is_stale():
            transport.drop()
        return transport

    def note_handshake(self, route: Route, seconds: float) -> Handshakes:
        now = time.monotonic()
        known = self._recent.copy().items()
        recent = {key: value for key, value in known if now - value.last < SOCKET_IDLE_SECONDS}
        earlier = recent.get(route)
        quickest = min(seconds, earlier.quickest) if earlier else seconds
        recent[route] = Handshakes(now, quickest, are_frequent=earlier is not None)
        self._recent = recent
        return recent[route]

    def close(self, route: Route | None = None) -> None:
        """Closes what is idle on that route, or on all."""
        self.connections.close(route)
        for pool in (self.spares, self.sockets):
            pool.close(route and route.tunnelled())

    def forget(self) -> None:
        """In a forked child, closes its copies. The parent's connections live on."""
        for pool in (self.connections, self.spares, self.sockets):
            pool.forget()


def has_gone_stale(stream: Any) -> bool:
    """Nothing is due on an idle connection, so whatever has arrived means that it is closing."""
    try:
        return stream.read_nowait() is not None
    except httpcore.ReadError:
        return True
