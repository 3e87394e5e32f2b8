"""Whether to try a request again, and after how long."""

import math
import random
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeAlias

from astromesh_adk._core.deadline import CONNECT_TIMEOUT, Deadline
from astromesh_adk.exceptions import ConnectionLostError, RemoteError, RemoteUnavailableError
from astromesh_node_api.types import Operation

MAX_RETRIES = 3
PATIENCE = 120.0  # seconds of unbroken 429s: long enough for a limit that is counted by the minute
LONGEST_BACKOFF = 8.0
_FIRST_BACKOFF = 0.2
_BUSY_STATUSES = (502, 503, 504)

# Marks a request as safe to repeat, as a model's is until its output has begun. It is asked after
# each failure, a 429 included. False ends the attempts, and True leaves them to the rules here.
MayRepeat: TypeAlias = Callable[[RemoteError], bool]


class Attempts:
    """The retry rules for one request. A batch has a subclass, which paces its requests."""

    def __init__(
        self, url: str, operation: Operation[Any], deadline: Deadline, may_repeat: MayRepeat | None
    ) -> None:
        self._url = url
        self._operation = operation
        self._deadline = deadline
        self._may_repeat = may_repeat
        self._failures = 0
        self._refusals = 0
        self._first_refusal = math.inf
        self._time_in_failures = 0.0

    def wait_for_turn(self) -> float:
        """Returns the seconds to wait before asking again, or 0 if the next attempt may go now."""
        return 0.0

    def succeeded(self) -> None:
        """Notes that the attempt was answered."""

    def abandoned(self, error: BaseException) -> None:
        """Notes that the attempt ended on our side, as when it is cancelled."""

    def failed(self, error: RemoteError, seconds: float) -> float | None:
        """Notes an attempt that failed after `seconds`. Returns the delay, or None to give up."""
        if self._may_repeat and not self._may_repeat(error):
            return None
        return (
            self.after_refusal(error) if error.status == 429 else self.after_failure(error, seconds)
        )

    def after_refusal(self, error: RemoteError) -> float | None:
        """A 429 means that the request was not carried out, so even a run may go again."""
        now = time.monotonic()
        self._first_refusal = min(self._first_refusal, now)
        self._refusals += 1
        if now - self._first_refusal > PATIENCE:
            return None
        return self._delay(error, self._refusals)

    def after_failure(self, error: RemoteError, seconds: float) -> float | None:
        self._failures += 1
        self._time_in_failures += seconds
        if self._failures > MAX_RETRIES or not self._is_worth_repeating(error):
            return None
        return self._delay(error, self._failures)

    def _is_worth_repeating(self, error: RemoteError) -> bool:
        if isinstance(error, RemoteUnavailableError):
            return self._time_in_failures < CONNECT_TIMEOUT / 2
        if self._may_repeat:
            status = error.status or 0
            return isinstance(error, ConnectionLostError) or status == 408 or status >= 500
        # Anything but a GET may have been carried out.
        return self._operation.method == "GET" and error.status in _BUSY_STATUSES

    def _delay(self, error: RemoteError, failures: int) -> float | None:
        delay = (error.retry_after or 0.0) + backoff(failures - 1)
        return delay if delay < self._deadline.left() else None


retry_rules: ContextVar[Callable[..., Attempts]] = ContextVar(
    "astromesh_adk.retry_rules", default=Attempts
)


def backoff(retries: int) -> float:
    return min(_FIRST_BACKOFF * 2.0 ** min(retries, 16), LONGEST_BACKOFF) * random.uniform(0.25, 1)
