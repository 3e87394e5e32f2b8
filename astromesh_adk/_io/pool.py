"""Idle connections, newest first.

httpx's own pool looks at every connection for every request, which is quadratic under load.
Here each connection has a transport to itself, and only idle ones are listed.
"""

import threading
import time
from collections import deque
from typing import Any, Protocol

from astromesh_adk._io.route import Route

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
            for age, (_, lane) in enumerate(reversed(self._idle), 1):
                if lane.route == route:
                    del self._idle[-age]
                    return lane
        return None

    def give(self, lane: Poolable) -> None:
        with self._lock:
            self._idle.append((time.monotonic(), lane))
            if len(self._idle) > MAX_IDLE:
                self._idle.popleft()[1].drop()

    def clear(self) -> None:
        """Takes no lock: after a fork, a thread that no longer exists may hold it."""
        idle, self._idle = self._idle, deque()
        for _, lane in list(idle):
            lane.drop()
