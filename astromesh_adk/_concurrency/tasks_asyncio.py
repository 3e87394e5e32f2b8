"""Tasks, deadlines and waiting."""

import asyncio
import contextlib
import contextvars
from collections.abc import (
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Coroutine,
    Iterable,
    Sequence,
)
from typing import Any, ClassVar, TypeAlias, TypeVar

from astromesh_adk._concurrency.thread_call import adopt_django_locals, own_context
from astromesh_adk._core.deadline import Deadline

T = TypeVar("T")

# What a function of this mode returns, and what this mode can loop over.
Returns: TypeAlias = Coroutine[Any, Any, T]
Source: TypeAlias = AsyncIterable[T] | Iterable[T]


class within:
    """Interrupts the block at the deadline, and raises the deadline's error."""

    def __init__(self, deadline: Deadline) -> None:
        self._deadline = deadline
        self._timeout = asyncio.timeout(None)

    async def __aenter__(self) -> None:
        await self._timeout.__aenter__()
        self._watch()

    def _watch(self) -> None:
        # A batch moves the deadline while an item waits for its turn, so look again when it is due.
        left = self._deadline.left()
        self._timer = asyncio.get_running_loop().call_later(left, self._expire)

    def _expire(self) -> None:
        if self._deadline.left() > 0:
            self._watch()
        else:
            self._timeout.reschedule(0)

    async def __aexit__(self, *exc_info: Any) -> None:
        self._timer.cancel()
        try:
            await self._timeout.__aexit__(*exc_info)
        except TimeoutError:
            raise self._deadline.error() from None


def restores_context(function: T) -> T:
    """Changes nothing: a task is interrupted only where it awaits."""
    return function


async def sleep(seconds: float) -> None:
    await asyncio.sleep(seconds)


async def gather(jobs: Sequence[Callable[[], Awaitable[T]]]) -> list[T]:
    """Runs the jobs at once."""
    return [await jobs[0]()] if len(jobs) == 1 else await asyncio.gather(*(job() for job in jobs))


def iterate(source: Source[T]) -> AsyncIterator[T]:
    async def each(items: Iterable[T]) -> AsyncIterator[T]:
        for item in items:
            yield item

    return aiter(source) if isinstance(source, AsyncIterable) else each(source)


class Worker:
    """Runs a job in the background."""

    _running: ClassVar[set[asyncio.Task[None]]] = set()  # a loop holds its tasks only weakly

    def __init__(
        self, job: Callable[[], Returns[None]], context: contextvars.Context | None = None
    ) -> None:
        (context := own_context(context)).run(adopt_django_locals)
        self._task = asyncio.create_task(job(), context=context)
        self._running.add(self._task)
        self._task.add_done_callback(self._running.discard)

    def cancel(self) -> None:
        """Safe from any thread, and from a finalizer."""
        if not self._task.done():
            with contextlib.suppress(RuntimeError):  # the loop is closed
                self._task.get_loop().call_soon_threadsafe(self._task.cancel)

    async def join(self, seconds: float) -> None:
        if not self._task.done() and self._task is not asyncio.current_task():
            await asyncio.wait([self._task], timeout=seconds)


class Signal:
    """Wakes whoever waits for a condition. Check `waiters` first where every call counts."""

    def __init__(self) -> None:
        self.waiters: list[asyncio.Future[None]] = []

    def notify(self) -> None:
        while self.waiters:
            if not (waiter := self.waiters.pop()).done():
                waiter.set_result(None)

    async def wait_until(self, condition: Callable[[], object], seconds: float | None) -> bool:
        if seconds is not None:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self.wait_until(condition, None)
            return bool(condition())
        while not condition():
            self.waiters.append(waiter := asyncio.get_running_loop().create_future())
            try:
                await waiter
            finally:
                if waiter.cancelled() and waiter in self.waiters:
                    self.waiters.remove(waiter)
        return True
