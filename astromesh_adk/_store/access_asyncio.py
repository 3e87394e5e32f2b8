"""Reaches a backend without blocking the loop."""

import asyncio
import contextlib
import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


@functools.cache
def _threads(process_id: int) -> ThreadPoolExecutor:
    """Returns a pool of our own, as the app may fill the loop's. A forked child gets a new one."""
    return ThreadPoolExecutor(16, "astromesh_adk store")


async def over_network(job: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_threads(os.getpid()), job)


class Alarm:
    """Lets any thread wake one waiter."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._rung = asyncio.Event()

    def ring(self) -> None:
        with contextlib.suppress(RuntimeError):  # the loop is closed
            self._loop.call_soon_threadsafe(self._rung.set)

    async def wait(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._rung.wait()
        self._rung.clear()
