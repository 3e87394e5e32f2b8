"""A batch's retry rules: its requests take turns, and wait together for a server in trouble."""

import threading
import time
from typing import Any

from astromesh_adk._batch.delivery import Delivery, FollowedAttempts
from astromesh_adk._batch.failures import is_down, is_locked, is_providers_limit, not_sent
from astromesh_adk._batch.limiter import Limiter
from astromesh_adk._core.deadline import Deadline, queue_time
from astromesh_adk._http import retries
from astromesh_adk._http.retries import MayRepeat
from astromesh_adk.exceptions import RemoteError, RemoteUnavailableError
from astromesh_node_api.types import Operation

LOCK_SECONDS = 60.0  # how long a node locks an agent
_LONGEST_RETRY_AFTER = 900.0  # beyond this, it is a quota and not a rate
# A request that is refused time and again while others get through is refused for its own sake.
_OWN_REFUSALS = 3
_MOST_OWN_REFUSALS = 30


class Server:
    """What a batch knows about one node or model provider.

    Attributes:
        answers: How many requests have got through.
        in_flight: How many are under way.
        lost: The latest failure, once the batch has given up waiting. An answer clears it.
    """

    def __init__(self, rate: float | None) -> None:
        self.lock = threading.Lock()
        self.limiter = Limiter(rate, time.monotonic())
        self.answers = self.in_flight = 0
        self.lost: RemoteError | None = None
        self._rate = rate
        self._trouble_began: float | None = None
        self._last_trouble = 0.0

    def forget_old_trouble(self, now: float) -> None:
        """A slow input can leave a long gap, which is no sign that the trouble has lasted."""
        if now - self._last_trouble > retries.PATIENCE:
            self.lost = self._trouble_began = None

    def answered(self) -> None:
        self.answers += 1
        self.lost = self._trouble_began = None

    def is_worth_waiting_for(self, error: RemoteError, now: float) -> bool:
        """Notes a failure that any request would have met."""
        self._trouble_began, self._last_trouble = self._trouble_began or now, now
        if now - self._trouble_began > retries.PATIENCE and not (self.in_flight or self.lost):
            self.lost = error
            self.limiter = Limiter(self._rate, now)  # which ends the wait of all in the old queue
        return not self.lost

    def back_off(self, error: RemoteError, now: float) -> None:
        """Pauses for as long as the trouble has lasted, so that each pause doubles that time."""
        lasted = now - (self._trouble_began or now)
        pause = LOCK_SECONDS if is_locked(error) else min(max(lasted, 0.2), retries.LONGEST_BACKOFF)
        self.limiter.pause(max(pause, min(error.retry_after or 0.0, _LONGEST_RETRY_AFTER)), now)


class Pacer:
    """Keeps a queue for each server that a batch talks to."""

    def __init__(self, rate: float | None) -> None:
        self._rate = rate
        self._servers: dict[str, Server] = {}

    @property
    def has_lost_a_server(self) -> bool:
        return any(server.lost for server in list(self._servers.values()))

    def server(self, url: str) -> Server:
        return self._servers.get(url) or self._servers.setdefault(url, Server(self._rate))


class PacedAttempts(FollowedAttempts):
    """The rules for one request of a batch."""

    def __init__(
        self,
        pacer: Pacer,
        delivery: Delivery,
        url: str,
        operation: Operation[Any],
        deadline: Deadline,
        may_repeat: MayRepeat | None,
    ) -> None:
        super().__init__(delivery, url, operation, deadline, may_repeat)
        self._server = pacer.server(url)
        with self._server.lock:
            self._server.forget_old_trouble(time.monotonic())
        self._limiter = self._server.limiter
        self._ticket: int | None = None
        self._queued_at = 0.0
        self._period, self._place = self._limiter.period, 0
        self._own_refusals = 0
        self._answers_at_refusal: int | None = None

    def wait_for_turn(self) -> float:
        server = self._server
        with server.lock:
            now = time.monotonic()
            if self._ticket is not None and self._limiter is not server.limiter and server.lost:
                raise not_sent(server.lost, f"the batch gave up waiting: {server.lost}")
            if self._ticket is None or self._limiter is not server.limiter:
                self._limiter, self._queued_at = server.limiter, now
                self._ticket = self._limiter.take_ticket(now)
            wait = self._limiter.wait_for(self._ticket, now)
            # The rate may rise in the meantime, so a long wait is checked on the way.
            wait = min(wait / 2, 1.0) if wait > 0.1 else wait
            queue_time.get().add(self._queued_at, now + wait)
            if wait:
                return wait
            self._ticket = None
            self._period, self._place = self._limiter.period, self._limiter.period.sent
        super().wait_for_turn()
        with server.lock:
            server.in_flight += 1
        return 0.0

    def succeeded(self) -> None:
        with self._server.lock:
            self._server.in_flight -= 1
            self._server.answered()

    def abandoned(self, error: BaseException) -> None:
        with self._server.lock:
            self._server.in_flight -= 1
        super().abandoned(error)

    def failed(self, error: RemoteError, seconds: float) -> float | None:
        with self._server.lock:
            self._server.in_flight -= 1
            if error.status and error.status != 429 and not is_down(error):
                self._server.answered()
        return super().failed(error, seconds)

    def after_refusal(self, error: RemoteError) -> float | None:
        server, retry_after = self._server, error.retry_after or 0.0
        with server.lock:
            now = time.monotonic()
            self._own_refusals += self._answers_at_refusal not in (None, server.answers)
            self._answers_at_refusal = server.answers
            if (
                retry_after > _LONGEST_RETRY_AFTER
                or self._own_refusals >= _MOST_OWN_REFUSALS
                or not server.is_worth_waiting_for(error, now)
            ):
                return None
            if self._own_refusals < _OWN_REFUSALS:
                server.limiter.slow_down(self._period, self._place, error.retry_after, now)
                return 0.0
        delay = retry_after + retries.backoff(self._own_refusals)
        queue_time.get().add(now, now + delay)
        return delay

    def failed_later(self, error: RemoteError) -> None:
        """Notes a busy node, which a chain or a WebSocket reports after a successful request."""
        if is_locked(error):
            with self._server.lock:
                self._server.back_off(error, time.monotonic())
        else:
            self.after_refusal(error)

    def after_failure(self, error: RemoteError, seconds: float) -> float | None:
        server = self._server
        if is_providers_limit(error):
            self.after_refusal(error)
            return None  # the run had started, so only its trace can tell whether it may go again
        if self._may_repeat and is_down(error):
            return self.after_refusal(error)
        # A server that has never answered is more likely a wrong address than a restart.
        is_restarting = isinstance(error, RemoteUnavailableError) and server.answers > 0
        # The node's own 502 has a dict for its detail, and is about one run unless it is the lock.
        gateway_is_alone = is_down(error) and not isinstance(error.detail, dict)
        if is_restarting or is_locked(error) or gateway_is_alone:
            with server.lock:
                now = time.monotonic()
                if not server.is_worth_waiting_for(error, now):
                    return None
                server.back_off(error, now)
            if is_restarting:
                return 0.0
        return super().after_failure(error, seconds)
