"""The time by which a call has to be over."""

import math
import time
from contextvars import ContextVar

from astromesh_adk.exceptions import RemoteError, RemoteTimeoutError

DEFAULT_TIMEOUT = 600.0
CONNECT_TIMEOUT = 10.0
_LONGEST_WAIT = 2_000_000.0  # sockets and locks refuse a much longer timeout


class QueueTime:
    """How long a batch's item has waited for its turns. Each of its deadlines moves by as much."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._until = 0.0

    def add(self, start: float, end: float) -> None:
        """Counts a wait between two times of `time.monotonic`. Waits that overlap count once."""
        if end > self._until:
            self.seconds += end - max(start, self._until)
            self._until = end


_NO_QUEUE = QueueTime()
queue_time: ContextVar[QueueTime] = ContextVar("astromesh_adk.queue_time", default=_NO_QUEUE)


class Deadline:
    """Starts counting when it is made. `url` is None for a local run.

    In a batch it can move later, so whoever waits for it asks `left` again on waking.
    """

    __slots__ = ("_ends", "_queue_time", "seconds", "started", "url")

    def __init__(self, seconds: float | None, url: str | None) -> None:
        self.seconds = math.inf if seconds is None else seconds
        self.url = url
        self.started = time.monotonic()
        self._queue_time = queue_time.get()
        self._ends = self.started + self.seconds - self._queue_time.seconds

    @property
    def ends(self) -> float:
        return self._ends + self._queue_time.seconds

    def left(self) -> float:
        return min(self.ends - time.monotonic(), _LONGEST_WAIT)

    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def error(self) -> RemoteError:
        what = f"The call to {self.url}" if self.url else "The local run"
        return RemoteTimeoutError(f"{what} did not finish within {self.seconds:g} s", url=self.url)
