"""Calls users' functions, `def` or `async def`, without blocking the loop."""

import asyncio
import contextvars
import functools
import inspect
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from astromesh_adk._concurrency.database import call_and_release, open_connections
from astromesh_adk._concurrency.thread_call import ThreadCall, send_async_orm_to
from astromesh_adk.exceptions import ConfigurationError

# The queue of a handler's thread that holds a database connection while it waits for the run. Its
# tools share that connection, or enough such handlers would leave none in the pool for them.
_waiting: contextvars.ContextVar[list["queue.SimpleQueue[ThreadCall | None]"] | None] = (
    contextvars.ContextVar("waiting", default=None)
)


async def call_user(
    function: Callable[[], Any], hand_over: Callable[[ThreadCall], None] | None = None
) -> Any:
    """A `def` runs on a new thread, or in its handler's if that holds a database connection.

    With `ThreadCall.start` as `hand_over`, it always gets a new thread.
    """
    try:
        if inspect.iscoroutinefunction(function):
            return await function()
        context = contextvars.copy_context()
        context.run(_waiting.set, None)
        thread_call = ThreadCall(functools.partial(call_and_release, function), context)
        if (waiting := _waiting.get()) and hand_over is not ThreadCall.start:
            waiting[0].put(thread_call)
        else:
            thread_call.start()
        value = await asyncio.wrap_future(thread_call.outcome)
        return await value if inspect.isawaitable(value) else value
    except asyncio.CancelledError as error:
        if (task := asyncio.current_task()) and not task.cancelling():
            raise RuntimeError("the function awaited something that was cancelled") from error
        raise


async def node_output(returned: Any, name: str) -> Any:
    """A `def` node could not await `ctx.emit`, so what it emits would be lost."""
    if not inspect.isawaitable(returned):
        raise ConfigurationError(
            f"The node {name!r} needs an `async def` that does not yield. "
            "For a `def`, make the flow with astromesh_adk.sync."
        )
    return await returned


class Bridge:
    """Lets users' functions of either kind call a run's methods, until the run is over."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._thread = threading.get_ident()
        self._calls: list[Future[Any]] = []
        self._closed = False

    def wrap(self, method: Callable[..., Any]) -> Callable[..., Any]:
        async def unless_closed(*args: Any) -> Any:
            if self._closed:
                raise asyncio.CancelledError
            return await method(*args)

        async def sharing(waiting: list[Any], *args: Any) -> Any:
            _waiting.set(waiting)
            if waiting:
                send_async_orm_to(lambda call: waiting[0].put(call) if waiting else call.start())
            try:
                return await unless_closed(*args)
            finally:
                waiting.clear()  # for a task that outlives this call

        def call(*args: Any) -> Any:
            if threading.get_ident() == self._thread:
                return unless_closed(*args)
            inbox: queue.SimpleQueue[ThreadCall | None] = queue.SimpleQueue()
            running = sharing([inbox] if open_connections() else [], *args)
            self._calls.append(future := asyncio.run_coroutine_threadsafe(running, self._loop))
            future.add_done_callback(lambda _: inbox.put(None))
            while thread_call := inbox.get():
                thread_call.run()
            return future.result()

        return call

    def close(self) -> None:
        """A handler's thread can outlive a run that timed out; its calls must not."""
        self._closed = True
        for call in self._calls:
            call.cancel()
