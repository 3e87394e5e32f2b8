"""A queue that can be ended, from producers in the background to one reader."""

from collections import deque
from typing import Generic, TypeVar

from astromesh_adk._concurrency.tasks_asyncio import Signal, sleep
from astromesh_adk.exceptions import ADKError

T = TypeVar("T")

DEFAULT_CAPACITY = 256


class QueueClosed(ADKError):
    """There is nothing more to get, or nobody is left to read."""


class ClosableQueue(Generic[T]):
    """Holds items in order, and counts the bytes that are still unread.

    Attributes:
        ended: True once no more items will be added.
        changed: Notified when an item is added or the queue ends.
    """

    def __init__(self, capacity: int = DEFAULT_CAPACITY) -> None:
        self.ended = False
        self.changed = Signal()
        self._capacity = capacity
        self._entries: deque[tuple[T, int]] = deque()
        # Two totals, so that the producer and the reader never write the same one.
        self._bytes_added = self._bytes_taken = 0
        self._error: BaseException | None = None
        self._drained = Signal()

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def unread_bytes(self) -> int:
        return self._bytes_added - self._bytes_taken

    def push(self, item: T, size: int = 0) -> None:
        """Adds an item at once, even if the queue is full."""
        if not self.ended:
            self._bytes_added += size
            self._entries.append((item, size))
            if self.changed.waiters:
                self.changed.notify()

    async def put(self, item: T) -> None:
        """Adds an item when there is room. Raises `QueueClosed` if the queue has ended."""
        if len(self._entries) >= self._capacity:
            await self._drained.wait_until(lambda: len(self._entries) < self._capacity, None)
        if self.ended:
            await sleep(0)  # where a cancelled producer finds out
            raise QueueClosed("The flow was stopped, or its reader has left")
        self.push(item)

    def is_ready(self) -> bool:
        """Returns True if `get` would return or raise without waiting."""
        return bool(self._entries) or self.ended

    async def wait_ready(self, seconds: float | None) -> bool:
        """Waits at most `seconds` for `is_ready`, and returns it."""
        return self.is_ready() or await self.changed.wait_until(self.is_ready, seconds)

    def pop(self) -> T:
        """Returns the next item without waiting. Raises `IndexError` if there is none."""
        item, size = self._entries.popleft()
        self._bytes_taken += size
        # Waking producers for half a queue at a time saves most of the switching.
        if self._drained.waiters and len(self._entries) <= self._capacity // 2:
            self._drained.notify()
        return item

    async def get(self) -> T:
        while True:
            ended = self.ended  # read first: the last item may arrive in between
            try:
                return self.pop()
            except IndexError:
                pass
            if ended:
                error, self._error = self._error, None
                raise error or QueueClosed("The flow was stopped")
            await self.wait_ready(None)

    def clear(self) -> None:
        """Drops the unread items."""
        self._entries.clear()
        self._bytes_taken = self._bytes_added
        self._drained.notify()

    def end(self, error: BaseException | None = None) -> None:
        """Lets the reader get what is queued, then `error` once, then `QueueClosed`."""
        if not self.ended:
            self._error = error
            self.ended = True
            self.changed.notify()

    def abandon(self, error: BaseException | None = None) -> None:
        """Ends the queue and drops the unread items."""
        self.end(error)
        self._error = error
        self.clear()
