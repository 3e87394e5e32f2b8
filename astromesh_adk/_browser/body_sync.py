# Generated from body_async.py by scripts/make_sync.py. Do not edit.
"""Streams on their way to a browser."""

from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any, TypeAlias

from astromesh_adk._browser import events
from astromesh_adk._concurrency.background_sync import BackgroundIterator, with_pauses
from astromesh_adk._concurrency.sources_sync import close_source
from astromesh_adk._concurrency.tasks_threads import Source, iterate
from astromesh_adk._core.chunks import Chunk, next_chunk
from astromesh_adk._core.results import StreamEvent

Streamable: TypeAlias = Source[StreamEvent] | Source[Chunk]


def sse_events(source: Streamable) -> Generator[str, None]:
    """Yields an agent's stream, or any chunks, as `chunk` events and a `done`, with JSON data.

    A failure of `source` is not raised. It is logged, and becomes one `error` event that tells
    the browser nothing about the cause.
    """
    return _serialize(source, events.as_sse_event)


def ws_messages(source: Streamable) -> Generator[str, None]:
    """Yields what `sse_events` does as JSON messages, each with its name in an `event` field."""
    return _serialize(source, events.as_ws_message)


def sse_body(
    stream: BackgroundIterator[StreamEvent], heartbeat: float | None
) -> Generator[bytes, None]:
    """Yields a response's body. Heartbeats keep proxies waiting, and find a browser that left."""
    texts = _serialize(with_pauses(stream, heartbeat), events.as_sse_event)
    with stream, closing(texts):
        yield events.OPENING
        for text in texts:
            yield text.encode()


def _serialize(source: Any, render: Callable[[Chunk, bool], str]) -> Generator[str, None]:
    last: Chunk | None = None
    try:
        for item in iterate(source):
            if item is None:
                yield events.HEARTBEAT
                continue
            if type(item) is StreamEvent:
                item = next_chunk(item, last)
            text, last = render(item, False), item
            yield text
    except Exception:
        yield render(events.failure_chunk(last), True)
    finally:
        close_source(source)
