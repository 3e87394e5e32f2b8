"""Reads a caller's items, in the caller's thread."""

from collections.abc import Callable
from typing import Any

from astromesh_adk._concurrency.tasks_threads import Source


class Intake:
    """Reads one item at a time, when asked to. A slow source blocks the reading thread."""

    def __init__(self, source: Source[Any], on_ready: Callable[[], None]) -> None:
        self._items = iter(source)

    def ready(self) -> bool:
        return True

    def take(self) -> Any:
        """Returns the next item. At the end, it raises `StopIteration`."""
        return next(self._items)

    def close(self) -> None:
        """Does nothing, as no read is left under way."""
