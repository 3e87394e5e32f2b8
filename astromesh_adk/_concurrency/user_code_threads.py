"""Calls users' functions, `def` or `async def`, keeping the `def` ones in the caller's thread."""

import contextvars
import functools
import inspect
import threading
import types
from collections.abc import Awaitable, Callable, Generator
from concurrent.futures import Future
from typing import Any

from astromesh_adk._concurrency.database import call_and_release, open_connections
from astromesh_adk._concurrency.tasks_threads import Signal, outcome_of, time_left
from astromesh_adk._concurrency.thread_call import ThreadCall, ThreadExecutor, send_async_orm_to
from astromesh_adk.exceptions import ConfigurationError

_NOT_RUN = types.CoroutineType, types.GeneratorType, types.AsyncGeneratorType

# Inside a helper's loop: that thread, and the way to reach the thread that waits for it.
_helper: contextvars.ContextVar[tuple[int, Callable[[ThreadCall], None]] | None] = (
    contextvars.ContextVar("helper", default=None)
)


class _CalledWhenAwaited:
    """A coroutine that a stopped run never starts would warn that it was never awaited."""

    def __init__(self, function: Callable[[], Awaitable[Any]]) -> None:
        self._function = function

    def __await__(self) -> Generator[Any, None, Any]:
        return self._function().__await__()


def call_user(
    function: Callable[[], Any], hand_over: Callable[[ThreadCall], None] | None = None
) -> Any:
    """Calls it in this thread, unless `hand_over` gives it to another."""
    time_left()
    if inspect.iscoroutinefunction(function):
        function = functools.partial(_CalledWhenAwaited, function)
    # A handler that holds a connection shares it, or enough of them would starve their own tools.
    if hand_over is None or (hand_over is not ThreadCall.start and open_connections()):
        value, hand_over = call_and_release(function), None
    else:
        hand_over(thread_call := ThreadCall(functools.partial(call_and_release, function)))
        ran_here = thread_call.thread == threading.get_ident()
        value = outcome_of(thread_call)
        if ran_here or hand_over is ThreadCall.start:
            hand_over = None
    time_left()
    if inspect.isawaitable(value):
        return call_and_release(functools.partial(_await_in_thread, value, hand_over))
    return value


def node_output(returned: Any, name: str) -> Any:
    """An `async def` or a generator has not run yet, so what it emits would be lost."""
    if isinstance(returned, _NOT_RUN):
        if isinstance(returned, types.CoroutineType):
            returned.close()
        raise ConfigurationError(
            f"The node {name!r} needs a `def` that does not yield. "
            "For an `async def`, make the flow with astromesh_adk.streaming."
        )
    return returned


class Bridge:
    """Lets users' functions of either kind call a run's methods, until the run is over."""

    def __init__(self) -> None:
        self._outer_helper = _helper.get()

    def wrap(self, method: Callable[..., Any]) -> Callable[..., Any]:
        context = contextvars.copy_context()

        def call(*args: Any) -> Any:
            helper = _helper.get()
            if not helper or helper is self._outer_helper or helper[0] != threading.get_ident():
                return method(*args)
            return _in_waiting_thread(
                helper[1], ThreadCall(functools.partial(method, *args), context)
            )

        return call

    def close(self) -> None:
        """Nothing to do: each call has the run's deadline and cancellation in its context."""


async def _in_waiting_thread(post: Callable[[ThreadCall], None], thread_call: ThreadCall) -> Any:
    import asyncio

    post(thread_call)
    return await asyncio.wrap_future(thread_call.outcome)


def _await_in_thread(awaitable: Awaitable[Any], reader: Callable[[ThreadCall], None] | None) -> Any:
    """The loop gets its own thread: this one may have a loop, or Django's ORM, to look after."""
    import asyncio  # only here, so that plain blocking programs never load it

    changed = Signal()
    executor = ThreadExecutor(changed.notify)

    def run_orm(call: ThreadCall) -> None:
        executor.submit(ThreadCall(functools.partial(reader, call)) if reader else call)

    async def main() -> Any:
        _helper.set((threading.get_ident(), executor.submit))
        send_async_orm_to(run_orm)
        task = asyncio.ensure_future(awaitable)
        asyncio.wrap_future(given_up).add_done_callback(lambda _: task.cancel())
        try:
            return await task
        except asyncio.CancelledError as error:
            raise RuntimeError("the function awaited something that was cancelled") from error

    given_up: Future[None] = Future()
    loop = ThreadCall(lambda: asyncio.run(main()))
    loop.outcome.add_done_callback(lambda _: changed.notify())
    loop.start()
    try:
        while True:
            changed.wait_until(lambda: executor.waiting or loop.outcome.done(), None)
            if not executor.waiting:
                return loop.outcome.result()
            executor.run_next()
    finally:
        given_up.cancel()
