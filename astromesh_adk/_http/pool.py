"""Idle connections, newest first.

httpx's own pool looks at every connection for every request, which is quadratic under load.
Here each connection has a transport to itself, and only idle ones are listed.
"""

import threading
import time
from collections import deque
from typing import Any, Protocol

from astromesh_adk._http.route import Route

# The node closes an idle connection at 5 s; a request sent just then would be lost.
IDLE_SECONDS = 4.0
MAX_IDLE = 100


class Poolable(Protocol):
    route: Route

    def drop(self) -> None: ...


class Pool:
    def __init__(self) -> None:
        self._idle: deque[tuple[float, Poolable]] = deque()
        self._lock = threading.Lock()

    def take(self, route: Route) -> Any:
        """An idle connection on that route, or None."""
        stale = time.monotonic() - IDLE_SECONDS
        with self._lock:
            while self._idle and self._idle[0][0] < stale:
                self._idle.popleft()[1].drop()
            for age, (_, transport) in enumerate(reversed(self._idle), 1):
                if transport.route == route:
                    del self._idle[-age]
                    return transport
        return None

    def give(self, transport: Poolable) -> None:
        with self._lock:
            self._idle.append((time.monotonic(), transport))
            if len(self._idle) > MAX_IDLE:
                self._idle.popleft()[1].drop()

    def clear(self) -> None:
        """Takes no lock: after a fork, a thread that no longer exists may hold it."""
        idle, self._idle = self._idle, deque()
        for _, transport in list(idle):
            transport.drop()
