"""The time by which a call has to be over."""

import math
import time

from astromesh_adk.exceptions import RemoteError, RemoteTimeoutError

DEFAULT_TIMEOUT = 600.0
CONNECT_TIMEOUT = 10.0
_LONGEST_WAIT = 2_000_000.0  # sockets and locks refuse a much longer timeout


class Deadline:
    """Starts counting when it is made. `url` is None for a local run."""

    __slots__ = ("ends", "seconds", "started", "url")

    def __init__(self, seconds: float | None, url: str | None) -> None:
        self.seconds = math.inf if seconds is None else seconds
        self.url = url
        self.started = time.monotonic()
        self.ends = self.started + self.seconds

    def left(self) -> float:
        return min(self.ends - time.monotonic(), _LONGEST_WAIT)

    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def error(self) -> RemoteError:
        what = f"The call to {self.url}" if self.url else "The local run"
        return RemoteTimeoutError(f"{what} did not finish within {self.seconds:g} s", url=self.url)
