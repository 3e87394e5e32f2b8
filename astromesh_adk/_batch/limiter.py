"""Finds the rate that a server allows from its refusals, and spaces requests to fit it.

It works like TCP's congestion control. There is no limit until the first 429. The rate then starts
from what got through, and keeps doubling. Each later refusal cuts it a little, and it climbs back
along a cubic curve that stays longest just under the rate that was refused.

Every method takes the time as an argument, and the caller holds the lock.
"""

import math
from collections import deque

import attrs

from astromesh_adk._http import retries

_CUT = 0.12  # the share of the rate that a refusal takes away
_LOWEST_RATE = 1 / 60


@attrs.define
class Period:
    """The time from one pause to the next. Only its first refusal changes the rate.

    Attributes:
        start: When requests may go again.
        rate: The rate to start from while searching, or else the one that was refused.
        recovery: The seconds until the rate is back there. None while searching.
        sent: The requests sent in it.
    """

    start: float
    rate: float
    recovery: float | None
    sent: int = 0

    def rate_at(self, now: float) -> float:
        age = max(0.0, now - self.start)
        if self.recovery is None:
            # A burst that got through is a good first guess, and a single request is none.
            doublings = age / min(0.5 + self.rate / 10, 3.0)
            return self.rate * min(math.exp2(min(doublings, 60)), 1 + self.sent)
        return self.rate * (1 + _CUT * (age / self.recovery - 1) ** 3)


class Limiter:
    """Serves numbered tickets in order, at the current rate. `most` is a limit that is known."""

    def __init__(self, most: float | None, now: float) -> None:
        self.period = Period(now, most or math.inf, None)
        self._most = most or math.inf
        self._tickets = 0
        self._served = 1.0  # tickets up to this number may go
        self._served_until = now  # in the future during a pause
        self._recent: deque[float] = deque()  # when the latest accepted requests were sent
        self._pause = 0.0

    def take_ticket(self, now: float) -> int:
        self._serve(now)
        self._tickets += 1
        return self._tickets

    def wait_for(self, ticket: int, now: float) -> float:
        """Returns the seconds until the ticket's turn. At 0, its request counts as sent."""
        self._serve(now)
        wait = self._served_until - now + max(0.0, ticket - self._served) / self._rate(now)
        if wait <= 0:
            self.period.sent += 1
            self._recent.append(now)
            while len(self._recent) > 8 and self._recent[0] < now - 1:
                self._recent.popleft()
        return wait

    def pause(self, seconds: float, now: float) -> None:
        """Lets nothing go for that long, and leaves the rate as it is."""
        self._serve(now)
        added = max(0.0, now + seconds - self._served_until)
        self._served_until += added
        self.period.start += added

    def slow_down(self, sent_in: Period, place: int, retry_after: float | None, now: float) -> None:
        """Notes a 429 for a request that had that place, from 1, among those sent in a period."""
        if self._recent:
            self._recent.pop()
        if sent_in is not self.period:
            # It left before the last cut, which it would only repeat.
            self.pause(retry_after or 0.0, now)
            if self.period.recovery is None and not self.period.sent:
                self.period.rate = self._measured_rate(now)
            return
        rate, measured = self._rate(now), self._measured_rate(now)
        is_searching = rate == math.inf or (rate > 4 * measured and now - sent_in.start > 1)
        got_through = place > 1
        first_pause = 1 / (measured if is_searching else rate)
        self._pause = first_pause if got_through else max(2 * self._pause, first_pause)
        self._pause = min(self._pause, retries.LONGEST_BACKOFF)
        self.pause(max(retry_after or 0.0, self._pause), now)
        if is_searching:  # the rate was not what held the requests back, so it says nothing
            self.period = Period(self._served_until, measured, None)
        else:
            # The longer a refusal makes us wait, the less often we risk one.
            recovery = max(2.0, 40 / rate, 40 * (retry_after or 0.0))
            rate = rate if got_through else sent_in.rate * (1 - _CUT / 3)
            self.period = Period(self._served_until, max(rate, _LOWEST_RATE), recovery)

    def _rate(self, now: float) -> float:
        return min(self.period.rate_at(now), self._most)

    def _measured_rate(self, now: float) -> float:
        if not self._recent:
            return 1.0
        return max(len(self._recent) / max(now - self._recent[0], 1.0), _LOWEST_RATE)

    def _serve(self, now: float) -> None:
        if now >= self._served_until:
            rate = self._rate(now)
            earned = rate if rate == math.inf else rate * (now - self._served_until)
            self._served = min(self._served + earned, self._tickets + 1)
            self._served_until = now
