"""Calls users' functions, `def` or `async def`, without blocking the loop."""

import asyncio
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from astromesh_adk._concurrency.thread_call import ThreadCall
from astromesh_adk.exceptions import ConfigurationError


async def call_user(
    function: Callable[[], Any], hand_over: Callable[[ThreadCall], None] | None = None
) -> Any:
    """A `def` always gets a thread here, so `hand_over` matters to the blocking twin only."""
    try:
        if inspect.iscoroutinefunction(function):
            return await function()
        (thread_call := ThreadCall(function)).start()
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

        def call(*args: Any) -> Any:
            if threading.get_ident() == self._thread:
                return unless_closed(*args)
            self._calls.append(
                future := asyncio.run_coroutine_threadsafe(unless_closed(*args), self._loop)
            )
            return future.result()

        return call

    def close(self) -> None:
        """A handler's thread can outlive a run that timed out; its calls must not."""
        self._closed = True
        for call in self._calls:
            call.cancel()
