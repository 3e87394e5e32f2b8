"""Whether to try again, and after how long."""

import random

from astromesh_adk._core.deadline import CONNECT_TIMEOUT, Deadline
from astromesh_adk.exceptions import RemoteError, RemoteUnavailableError

MAX_RETRIES = 3
_FIRST_BACKOFF = 0.2
_BUSY_STATUSES = (429, 502, 503, 504)


def retry_delay(
    error: RemoteError, method: str, retries: int, spent: float, deadline: Deadline
) -> float | None:
    """None means give up. A POST that may have been sent is never repeated."""
    # An attempt that used up the connect timeout is not worth another.
    unsent = isinstance(error, RemoteUnavailableError) and spent < CONNECT_TIMEOUT / 2
    busy = method == "GET" and error.status in _BUSY_STATUSES
    if retries >= MAX_RETRIES or not (unsent or busy):
        return None
    delay = (error.retry_after or 0.0) + backoff(retries)
    return delay if delay < deadline.left() else None


def backoff(retries: int) -> float:
    return _FIRST_BACKOFF * 2.0**retries * random.uniform(0.25, 1)
