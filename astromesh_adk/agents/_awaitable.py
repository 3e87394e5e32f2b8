"""Lets a plain method that returns a coroutine pass for an `async def`."""

import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


def awaitable(method: F) -> F:
    """Marks a method that returns a coroutine, for `async_to_sync` and `create_autospec`."""
    if sys.version_info >= (3, 12):
        return inspect.markcoroutinefunction(method)
    import asyncio

    vars(method)["_is_coroutine"] = vars(asyncio.coroutines)["_is_coroutine"]
    return method
