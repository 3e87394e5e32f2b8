"""Lets a run's events be changed or held back on their way to its stream."""

from collections.abc import Callable
from typing import TypeAlias

from astromesh_adk._concurrency.background_async import EventSink
from astromesh_adk._core.results import StreamEvent

Sink: TypeAlias = EventSink[StreamEvent]


class RedirectedSink(Sink):
    """Stands in for a sink, but hands each event and its size to `receive`."""

    def __init__(self, sink: Sink, receive: Callable[[StreamEvent, int], None]) -> None:
        vars(self).update(vars(sink))
        self._receive = receive

    def emit(self, item: StreamEvent, size: int = 0) -> None:
        self._receive(item, size)
