"""An iterator whose items are produced in the background.

The producer never waits for the reader, so it keeps answering pings and meeting its deadline
however slowly the items are read.
"""

import contextvars
import functools
import operator
from collections.abc import Callable
from typing import Generic, Self, TypeVar

from astromesh_adk._concurrency.queue_async import ClosableQueue, QueueClosed
from astromesh_adk._concurrency.tasks_asyncio import Returns, Worker
from astromesh_adk._concurrency.thread_call import ThreadCall, ThreadExecutor
from astromesh_adk._core.limits import too_large
from astromesh_adk.exceptions import ADKError

T = TypeVar("T")

# How long closing waits for the producer, which may be inside a user's function.
GRACE_SECONDS = 0.25


class EventSink(Generic[T]):
    """The producer's end of a background iterator. It limits the bytes that lie unread."""

    def __init__(self, url: str | None, max_bytes: int) -> None:
        self._queue: ClosableQueue[T] = ClosableQueue()
        self._reader = ThreadExecutor(self._queue.changed.notify)
        self._url = url
        self._max_bytes = max_bytes

    def emit(self, item: T, size: int = 0) -> None:
        queue = self._queue
        if size and queue.unread_bytes + size > self._max_bytes and len(queue):
            queue.clear()
            raise too_large(self._url, "The stream's unread backlog", self._max_bytes)
        queue.push(item, size)

    def discard_unread(self) -> None:
        self._queue.clear()

    def run_in_reader(self, thread_call: ThreadCall) -> None:
        """Has the reader's thread make the call, once it has read every earlier item."""
        self._reader.submit(thread_call)


class AsyncBackgroundIterator(Generic[T]):
    """An iterator that can be closed, or used as a context manager. The first read starts it."""

    def __init__(self, sink: EventSink[T], produce: Callable[[], Returns[None]]) -> None:
        self._queue = sink._queue
        self._executor = sink._reader
        # The producer must not refer to this object, or dropping it would not stop the work.
        self._job = functools.partial(_produce, produce, self._queue)
        self._context = contextvars.copy_context()
        self._worker: Worker | None = None
        self._make_call: Callable[[Callable[[], None]], None] = operator.call

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T:
        try:
            return self._queue.pop()
        except IndexError:
            pass
        try:
            await self._wait_ready()
            return await self._queue.get()
        except QueueClosed:
            raise StopAsyncIteration from None
        except BaseException as error:
            # After a cancelled read, a later one must not take the silence for a proper end.
            interrupted = not isinstance(error, Exception)
            self._stop(
                ADKError("The stream was closed by an interrupted read") if interrupted else None
            )
            raise

    async def aclose(self) -> None:
        """Stops reading and lets go of the connection."""
        self._stop()
        if self._worker:
            await self._worker.join(GRACE_SECONDS)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    def __del__(self) -> None:
        self._stop()

    async def _wait_ready(self) -> None:
        queue, executor = self._queue, self._executor
        if self._worker is None and not queue.ended:
            self._worker = Worker(self._job, self._context)
        while not queue.is_ready():
            if executor.waiting:
                self._make_call(executor.run_next)
            else:
                await queue.changed.wait_until(lambda: queue.is_ready() or executor.waiting, None)

    def _stop(self, next_read_error: Exception | None = None) -> None:
        producing = not self._queue.ended
        self._queue.abandon(next_read_error)
        if self._worker and producing:
            self._worker.cancel()


def interrupt(items: AsyncBackgroundIterator[T], error: Exception) -> None:
    """Stops the producer if it is still at work. The reader gets what is queued, then `error`."""
    if not items._queue.ended:
        items._queue.end(error)
        if items._worker:
            items._worker.cancel()


def delegate_calls(
    items: AsyncBackgroundIterator[T], make_call: Callable[[Callable[[], None]], None]
) -> None:
    """Passes the calls that the reader's thread would make to `make_call`, which waits for each."""
    items._make_call = make_call


async def _produce(produce: Callable[[], Returns[None]], queue: ClosableQueue[T]) -> None:
    try:
        await produce()
        queue.end()
    except Exception as error:
        queue.end(error)
    finally:
        queue.end(ADKError("The stream was interrupted before it ended"))
