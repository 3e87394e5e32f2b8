"""Streams on their way to a browser."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any, TypeAlias

from astromesh_adk._async.feed import AsyncFeed
from astromesh_adk._async.streaming import close_source
from astromesh_adk._io.aio.concurrency import Source, iterate
from astromesh_adk._protocol import browser
from astromesh_adk._values.chunks import Chunk
from astromesh_adk._values.results import StreamEvent

Streamable: TypeAlias = Source[StreamEvent] | Source[Chunk]


def sse_events(source: Streamable) -> AsyncGenerator[str, None]:
    """An agent's stream, or any chunks, as `chunk` events and a `done`, with JSON data.

    A failure of `source` is not raised: it is logged, and becomes one `error` event that tells
    the browser nothing about the cause.
    """
    return _serialize(source, browser.as_sse_event)


def ws_messages(source: Streamable) -> AsyncGenerator[str, None]:
    """As `sse_events`, but JSON messages with the name in an `event` field. Raises nothing."""
    return _serialize(source, browser.as_ws_message)


async def sse_body(
    stream: AsyncFeed[StreamEvent], heartbeat: float | None
) -> AsyncGenerator[bytes, None]:
    """A whole response. The heartbeats keep proxies patient, and find a browser that has left."""
    async with stream, aclosing(sse_events(stream)) as events:
        yield browser.OPENING
        while True:
            while not await stream._ready(heartbeat):
                yield browser.HEARTBEAT
            if (event := await anext(events, None)) is None:
                return
            yield event.encode()


async def _serialize(
    source: Any, render: Callable[[Chunk, bool], str]
) -> AsyncGenerator[str, None]:
    last: Chunk | None = None
    try:
        async for item in iterate(source):
            if type(item) is StreamEvent:
                item = browser.next_chunk(item, last)
            text, last = render(item, False), item
            yield text
    except Exception:
        yield render(browser.failure_chunk(last), True)
    finally:
        await close_source(source)
