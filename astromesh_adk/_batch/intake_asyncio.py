"""Reads a caller's items, which may come from a source that keeps us waiting."""

import asyncio
from collections.abc import AsyncIterable, Callable
from typing import Any

from astromesh_adk._concurrency.tasks_asyncio import Source, iterate


class Intake:
    """Reads one item at a time, when asked to. `on_ready` is called when a slow read has ended."""

    def __init__(self, source: Source[Any], on_ready: Callable[[], None]) -> None:
        self._items = iterate(source)
        self._may_wait = isinstance(source, AsyncIterable)
        self._on_ready = on_ready
        self._reading: asyncio.Future[Any] | None = None

    def ready(self) -> bool:
        """Returns whether `take` would return at once, and starts a read if none is under way."""
        if self._may_wait and not self._reading:
            self._reading = asyncio.ensure_future(anext(self._items))
            self._reading.add_done_callback(lambda _: self._on_ready())
        return not self._reading or self._reading.done()

    async def take(self) -> Any:
        """Returns the next item. At the end, it raises `StopAsyncIteration`."""
        reading, self._reading = self._reading, None
        return await (reading or anext(self._items))

    def close(self) -> None:
        if self._reading and not self._reading.cancel() and not self._reading.cancelled():
            self._reading.exception()  # or asyncio would log it as never retrieved
