"""Calls users' functions, `def` or `async def`, without blocking the loop."""

import asyncio
import inspect
import threading
from collections.abc import Callable
from typing import Any

from astromesh_adk._io.errand import Errand


async def call_user(
    function: Callable[[], Any], reader: Callable[[Errand], None] | None = None
) -> Any:
    """`reader` matters to the blocking twin only."""
    if inspect.iscoroutinefunction(function):
        return await function()
    # A thread of its own: handlers that filled a pool could never have their tools run.
    errand = Errand(function)
    threading.Thread(target=errand.run, name="astromesh_adk", daemon=True).start()
    return await settle(await asyncio.wrap_future(errand.outcome))


async def settle(value: Any) -> Any:
    """What a function of either kind has returned."""
    return await value if inspect.isawaitable(value) else value


def callable_from(function: object, method: Callable[..., Any]) -> Callable[..., Any]:
    """One of our methods, in the form that the user's `function` can call."""
    if inspect.iscoroutinefunction(function):
        return method
    loop = asyncio.get_running_loop()
    return lambda *args: asyncio.run_coroutine_threadsafe(method(*args), loop).result()
