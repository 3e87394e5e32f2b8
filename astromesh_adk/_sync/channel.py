# Generated from astromesh_adk/_async/channel.py by scripts/make_sync.py. Do not edit.
"""A queue that can end, from producers in the background to a reader."""

import threading
from collections import deque
from typing import Generic, TypeVar

from astromesh_adk._io.blocking.concurrency import Signal, sleep
from astromesh_adk._io.errand import Errand
from astromesh_adk.exceptions import ADKError

T = TypeVar("T")

_CAPACITY = 256


class ChannelClosed(ADKError):
    """There is nothing more to get, or nobody left to read."""


class Channel(Generic[T]):
    def __init__(self) -> None:
        self.items: deque[T] = deque()
        self.ended = False
        self._errands: deque[Errand] = deque()
        self._busy_reader: int | None = None
        self._error: BaseException | None = None
        self._filled = Signal()
        self._drained = Signal()

    def push(self, item: T) -> None:
        """Adds an item whatever the capacity."""
        if not self.ended:
            self.items.append(item)
            if self._filled.waiters:
                self._filled.notify()

    def put(self, item: T) -> None:
        if len(self.items) >= _CAPACITY:
            self._drained.wait_until(lambda: len(self.items) < _CAPACITY, None)
        if self.ended:
            sleep(0)  # where a cancelled producer finds out
            raise ChannelClosed("The flow was stopped, or its reader has left")
        self.push(item)

    def post(self, errand: Errand) -> None:
        """Has the reader run something, once it has caught up."""
        if self._busy_reader == threading.get_ident():
            errand.run()  # an errand's own errand, which could never wait its turn
        else:
            self._errands.append(errand)
            self._filled.notify()

    def ready(self, seconds: float | None) -> bool:
        """Whether `get` would return or raise at once, after waiting that long at most."""
        while not (self.items or self.ended):
            if self._errands:
                self._busy_reader = threading.get_ident()
                self._errands.popleft().run()
                self._busy_reader = None
            elif not self._filled.wait_until(self._has_news, seconds):
                return False
        return True

    def get(self) -> T:
        while True:
            ended = self.ended  # read first: the last item may arrive in between
            try:
                item = self.items.popleft()
            except IndexError:
                pass
            else:
                # Waking producers for half a queue at a time saves most of the switching.
                if self._drained.waiters and len(self.items) <= _CAPACITY // 2:
                    self._drained.notify()
                return item
            if ended:
                error, self._error = self._error, None
                raise error or ChannelClosed("The flow was stopped")
            self.ready(None)

    def end(self, error: BaseException | None = None) -> None:
        """The reader gets what is queued, then `error` once, then `ChannelClosed`."""
        if not self.ended:
            self._error = error
            self.ended = True
            self._filled.notify()

    def abandon(self, error: BaseException | None = None) -> None:
        """Ends it now, dropping what is queued."""
        self.end(error)
        self._error = error
        self.items.clear()
        self._drained.notify()

    def _has_news(self) -> bool:
        return bool(self.items or self._errands or self.ended)
