# Generated from astromesh_adk/_async/browser.py by scripts/make_sync.py. Do not edit.
"""Streams on their way to a browser."""

from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any, TypeAlias

from astromesh_adk._io.blocking.concurrency import Source, iterate
from astromesh_adk._protocol import browser
from astromesh_adk._sync.feed import Feed
from astromesh_adk._sync.streaming import close_source
from astromesh_adk._values.chunks import Chunk
from astromesh_adk._values.results import StreamEvent

Streamable: TypeAlias = Source[StreamEvent] | Source[Chunk]


def sse_events(source: Streamable) -> Generator[str, None]:
    """An agent's stream, or any chunks, as `chunk` events and a `done`, with JSON data.

    A failure of `source` is not raised: it is logged, and becomes one `error` event that tells
    the browser nothing about the cause.
    """
    return _serialize(source, browser.as_sse_event)


def ws_messages(source: Streamable) -> Generator[str, None]:
    """As `sse_events`, but JSON messages with the name in an `event` field. Raises nothing."""
    return _serialize(source, browser.as_ws_message)


def sse_body(stream: Feed[StreamEvent], heartbeat: float | None) -> Generator[bytes, None]:
    """A whole response. The heartbeats keep proxies patient, and find a browser that has left."""
    with stream, closing(sse_events(stream)) as events:
        yield browser.OPENING
        while True:
            while not stream._ready(heartbeat):
                yield browser.HEARTBEAT
            if (event := next(events, None)) is None:
                return
            yield event.encode()


def _serialize(source: Any, render: Callable[[Chunk, bool], str]) -> Generator[str, None]:
    last: Chunk | None = None
    try:
        for item in iterate(source):
            if type(item) is StreamEvent:
                item = browser.next_chunk(item, last)
            text, last = render(item, False), item
            yield text
    except Exception:
        yield render(browser.failure_chunk(last), True)
    finally:
        close_source(source)
