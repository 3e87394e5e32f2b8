# Generated from body_async.py by scripts/make_sync.py. Do not edit.
"""Streams on their way to a browser."""

from collections.abc import Callable, Generator
from typing import Any, TypeAlias

from astromesh_adk._browser import events
from astromesh_adk._concurrency.sources_sync import close_source
from astromesh_adk._concurrency.tasks_threads import Source, iterate
from astromesh_adk._core.chunks import Chunk, next_chunk, position_after
from astromesh_adk._core.results import StreamEvent

Streamable: TypeAlias = Source[StreamEvent] | Source[Chunk]
"""An agent's stream, or any other iterable of events or chunks."""


def sse_events(source: Streamable) -> Generator[str, None]:
    """Yields an agent's stream, or any chunks, as `chunk` events and a `done`, with JSON data.

    A failure of `source` is not raised. It is logged, and becomes one `error` event that tells
    the browser nothing about the cause.
    """
    return _serialize(source, events.as_sse_event)


def ws_messages(source: Streamable) -> Generator[str, None]:
    """Yields what `sse_events` does as JSON messages, each with its name in an `event` field."""
    return _serialize(source, events.as_ws_message)


def _serialize(source: Any, render: Callable[[Chunk, bool], str]) -> Generator[str, None]:
    last: Chunk | None = None
    try:
        for item in iterate(source):
            if type(item) is StreamEvent:
                item = next_chunk(item, last)
            text, last = render(item, False), item
            yield text
    except Exception:
        events.log_failure()
        yield render(events.failure_chunk(*position_after(last)), True)
    finally:
        close_source(source)
