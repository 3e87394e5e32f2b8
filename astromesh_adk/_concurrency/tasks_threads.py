"""Threads, deadlines and waiting.

A thread cannot be cancelled from outside, so every wait goes through `interruptible`, which
watches the deadline and lets `Worker.cancel` wake it.
"""

import contextlib
import contextvars
import functools
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Annotated, Any, TypeAlias, TypeVar, cast

from astromesh_adk._concurrency.fork import note_ending, start_thread
from astromesh_adk._concurrency.thread_call import ThreadCall, adopt_django_locals, own_context
from astromesh_adk._core.deadline import Deadline

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

# What a function of this mode returns, and what this mode can loop over.
Returns: TypeAlias = Annotated[T, "at once"]
Source: TypeAlias = Iterable[T]


class Interrupted(BaseException):
    """Like asyncio's CancelledError: not for `except Exception` to catch."""


_deadline: contextvars.ContextVar[Deadline | None] = contextvars.ContextVar(
    "astromesh_adk.deadline", default=None
)
_worker: contextvars.ContextVar["Worker | None"] = contextvars.ContextVar("worker", default=None)


class within:
    """Interrupts the block at the deadline, and raises the deadline's error."""

    def __init__(self, deadline: Deadline) -> None:
        outer = _deadline.get()
        self._deadline = outer if outer and outer.ends < deadline.ends else deadline

    def __enter__(self) -> None:
        self._token = _deadline.set(self._deadline)

    def __exit__(self, *exc_info: Any) -> None:
        _deadline.reset(self._token)
        if exc_info[0] is Interrupted and self._deadline.left() <= 0:
            raise self._deadline.error() from None


def restores_context(function: F) -> F:
    """Marks where a call enters, so that a signal handler's exception leaves nothing of it behind.

    Such an exception can come between setting a context variable and the `try` that resets it.
    Each of our variables has a default, and a name that starts with the package's.
    """

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        before = contextvars.copy_context()
        try:
            return function(*args, **kwargs)
        except BaseException:
            for variable in contextvars.copy_context():
                if variable.name.startswith("astromesh_adk."):
                    variable.set(before.run(variable.get))
            raise

    return cast(F, call)


def time_left() -> float | None:
    """Raises `Interrupted` if this worker was cancelled or the deadline has passed."""
    worker, deadline = _worker.get(), _deadline.get()
    left = deadline.left() if deadline else None
    if (worker and worker.cancelled) or (left is not None and left <= 0):
        raise Interrupted
    return left


def interruptible(block: Callable[[float | None], T], wake: Callable[[], object]) -> T:
    """Calls `block` with the time left. `wake` has to make it return, from another thread."""
    if worker := _worker.get():
        worker.wakers.add(wake)
    try:
        while True:
            seconds, started = time_left(), time.monotonic()
            try:
                return block(seconds)
            except TimeoutError as error:
                # With an errno it is the network's. Before the time, it is a signal handler's.
                if error.errno or seconds is None or time.monotonic() < started + seconds - 0.05:
                    raise
    finally:
        if worker:
            worker.wakers.discard(wake)
            if worker.cancelled:
                raise Interrupted


def outcome_of(thread_call: ThreadCall) -> Any:
    """Waits for a call that another thread makes, and returns its value."""
    done = Signal()
    thread_call.outcome.add_done_callback(lambda _: done.notify())
    try:
        done.wait_until(thread_call.outcome.done, None)
    finally:
        thread_call.outcome.cancel()  # if it has not started
    return thread_call.outcome.result()


def sleep(seconds: float) -> None:
    if seconds:
        Signal().wait_until(lambda: False, seconds)
    time_left()


def gather(jobs: Sequence[Callable[[], T]]) -> list[T]:
    """Runs the jobs in turn, in this thread."""
    return [job() for job in jobs]


def iterate(source: Source[T]) -> Iterator[T]:
    return iter(source)


class Worker:
    """Runs a job in the background."""

    def __init__(
        self, job: Callable[[], Returns[None]], context: contextvars.Context | None = None
    ) -> None:
        self.cancelled = False
        self.wakers: set[Callable[[], object]] = set()
        run = functools.partial(own_context(context).run, self._run, job)
        try:
            self._thread = start_thread(run)
        except BaseException:
            self._interrupt()  # a signal handler raised, so nobody will hold this to cancel it
            raise

    def _run(self, job: Callable[[], None]) -> None:
        _worker.set(self)
        _deadline.set(None)
        adopt_django_locals()
        with contextlib.suppress(Interrupted):
            job()

    def cancel(self) -> None:
        """Safe from any thread, and from a finalizer."""
        note_ending(self._thread.native_id)
        self._interrupt()

    def _interrupt(self) -> None:
        self.cancelled = True
        for wake in list(self.wakers):
            wake()

    def join(self, seconds: float) -> None:
        if self._thread is not threading.current_thread():
            self._thread.join(seconds)


class Signal:
    """Wakes whoever waits for a condition. Check `waiters` first where every call counts.

    It takes no lock, because a finalizer may notify at any point of any thread.
    """

    def __init__(self) -> None:
        self.waiters: list[queue.SimpleQueue[None]] = []

    def notify(self) -> None:
        with contextlib.suppress(IndexError):
            for _ in range(len(self.waiters)):
                self.waiters.pop(0).put(None)

    def wait_until(self, condition: Callable[[], object], seconds: float | None) -> bool:
        limit = Deadline(seconds, None)
        waiter: queue.SimpleQueue[None] = queue.SimpleQueue()

        def block(left: float | None) -> None:
            with contextlib.suppress(queue.Empty):
                waiter.get(timeout=max(0, min(limit.left(), left or limit.seconds)))

        while True:
            self.waiters.append(waiter)  # before the check, or a notice in between is missed
            try:
                if condition():
                    return True
                if limit.left() <= 0:
                    return False
                interruptible(block, lambda: waiter.put(None))
            finally:
                with contextlib.suppress(ValueError):
                    self.waiters.remove(waiter)
