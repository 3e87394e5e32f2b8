"""Calls users' functions, `def` or `async def`, keeping the `def` ones in the caller's thread."""

import contextvars
import functools
import inspect
import sys
import threading
import types
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor, Future
from typing import Any

from astromesh_adk._concurrency.database import call_and_release, open_connections
from astromesh_adk._concurrency.tasks_threads import Signal, outcome_of, time_left
from astromesh_adk._concurrency.thread_call import ThreadCall, ThreadExecutor
from astromesh_adk.exceptions import ConfigurationError

_NOT_RUN = types.CoroutineType, types.GeneratorType, types.AsyncGeneratorType

# Inside a helper's loop: that thread, and the way to reach the thread that waits for it.
_helper: contextvars.ContextVar[tuple[int, Callable[[ThreadCall], None]] | None] = (
    contextvars.ContextVar("helper", default=None)
)


def call_user(
    function: Callable[[], Any], hand_over: Callable[[ThreadCall], None] | None = None
) -> Any:
    """Calls it in this thread, unless `hand_over` gives it to another."""
    time_left()
    # A handler that holds a connection shares it, or enough of them would starve their own tools.
    if hand_over is None or (hand_over is not ThreadCall.start and open_connections()):
        value = call_and_release(function)
    else:
        hand_over(thread_call := ThreadCall(functools.partial(call_and_release, function)))
        value = outcome_of(thread_call)
    time_left()
    if inspect.isawaitable(value):
        return call_and_release(functools.partial(_await_in_thread, value))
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


class _AsExecutor(Executor):
    def __init__(self, executor: ThreadExecutor) -> None:
        self._executor = executor

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        self._executor.submit(call := ThreadCall(functools.partial(function, *args, **kwargs)))
        return call.outcome


async def _in_waiting_thread(post: Callable[[ThreadCall], None], thread_call: ThreadCall) -> Any:
    import asyncio

    post(thread_call)
    return await asyncio.wrap_future(thread_call.outcome)


def _await_in_thread(awaitable: Awaitable[Any]) -> Any:
    """The loop gets its own thread: this one may have a loop, or Django's ORM, to look after."""
    import asyncio  # only here, so that plain blocking programs never load it

    changed = Signal()
    executor = ThreadExecutor(changed.notify)

    async def main() -> Any:
        _helper.set((threading.get_ident(), executor.submit))
        if asgiref := sys.modules.get("asgiref.sync"):
            # As under `async_to_sync`, Django's async ORM runs in the thread that waits. In a
            # sync view under ASGI, it would otherwise queue for that same thread for ever.
            asgiref.AsyncToSync.executors.current = _AsExecutor(executor)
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
