# Generated from astromesh_adk/_async/feed.py by scripts/make_sync.py. Do not edit.
"""An iterator whose items are produced in the background.

The producer never waits for the reader, so it keeps answering pings and meeting its deadline
however slowly the items are read.
"""

import contextvars
import functools
from collections import deque
from collections.abc import Callable
from typing import Generic, Self, TypeVar

from astromesh_adk._io.blocking.concurrency import Returns, Worker
from astromesh_adk._protocol.errors import too_large
from astromesh_adk._sync.channel import Channel, ChannelClosed
from astromesh_adk.exceptions import ADKError

T = TypeVar("T")

# How long closing waits for the producer, which may be inside a user's function.
GRACE_SECONDS = 0.25


class Outlet(Generic[T]):
    """The producer's end of a feed. It limits the bytes that lie unread."""

    def __init__(self, url: str | None, max_bytes: int) -> None:
        self.channel: Channel[T] = Channel()
        self._url = url
        self._max_bytes = max_bytes
        self._sizes: deque[int] = deque()
        self._backlog = 0

    def emit(self, item: T, size: int = 0) -> None:
        sizes, unread = self._sizes, self.channel.items
        if (size and self._backlog + size > self._max_bytes) or len(sizes) > len(unread) + 64:
            for _ in range(len(sizes) - len(unread)):
                self._backlog -= sizes.popleft()
            if size and unread and self._backlog + size > self._max_bytes:
                unread.clear()
                raise too_large(self._url, "The stream's unread backlog", self._max_bytes)
        sizes.append(size)
        self._backlog += size
        self.channel.push(item)


class Feed(Generic[T]):
    """An iterator, a context manager, and closable. Reading it is what starts it."""

    def __init__(self, outlet: Outlet[T], produce: Callable[[], Returns[None]]) -> None:
        self._channel = outlet.channel
        # The producer must not refer to this object, or dropping it would not stop the work.
        self._job = functools.partial(_produce, produce, outlet.channel)
        self._context = contextvars.copy_context()
        self._worker: Worker | None = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> T:
        if self._channel.items:
            try:
                return self._channel.items.popleft()
            except IndexError:  # another thread has just closed the feed
                pass
        try:
            self._ready(None)
            return self._channel.get()
        except ChannelClosed:
            raise StopIteration from None
        except BaseException as error:
            # After a cancelled read, a later one must not take the silence for a proper end.
            interrupted = not isinstance(error, Exception)
            self._stop(
                ADKError("The stream was closed by an interrupted read") if interrupted else None
            )
            raise

    def close(self) -> None:
        """Stops reading and lets go of the connection. Raises nothing."""
        self._stop()
        if self._worker:
            self._worker.join(GRACE_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def __del__(self) -> None:
        self._stop()

    def _ready(self, seconds: float | None) -> bool:
        if self._worker is None and not self._channel.ended:
            self._worker = Worker(self._job, self._context)
        return self._channel.ready(seconds)

    def _stop(self, next_read_error: Exception | None = None) -> None:
        producing = not self._channel.ended
        self._channel.abandon(next_read_error)
        if self._worker and producing:
            self._worker.cancel()


def _produce(produce: Callable[[], Returns[None]], channel: Channel[T]) -> None:
    try:
        produce()
        channel.end()
    except Exception as error:
        channel.end(error)
    finally:
        channel.end(ADKError("The stream was interrupted before it ended"))
