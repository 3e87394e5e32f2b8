"""What a browser is shown of a run, and what it is not."""

import logging
from collections.abc import Mapping

from astromesh_adk._browser.formats import chunk_to_ws_json, format_sse_event
from astromesh_adk._core.checks import check_timeout
from astromesh_adk._core.chunks import Chunk, StreamChunk, position_after

logger = logging.getLogger("astromesh_adk")

DEFAULT_HEARTBEAT = 10.0
HEARTBEAT = ": keep-alive\n\n"
# An id with no data fires no event, but makes even the earliest reconnect send Last-Event-ID.
OPENING = b"id: start\n\n"
SSE_HEADERS = {
    "Cache-Control": "no-cache, no-transform",
    "X-Accel-Buffering": "no",
    # Compression middleware buffers a stream unless it finds this header already set.
    "Content-Encoding": "identity",
}


def should_run(method: str | None, headers: Mapping[str, str], heartbeat: float | None) -> bool:
    """Checks a response's arguments, and returns False for a request that must run nothing.

    That is a HEAD, or an `EventSource` reconnect, which a 204 ends for good.
    """
    check_timeout(heartbeat, "heartbeat")
    return method != "HEAD" and "last-event-id" not in headers


def failure_chunk(last: Chunk | None) -> StreamChunk:
    """Logs the exception being handled, and returns the chunk that stands in for it."""
    logger.exception("A stream to a browser failed")
    meta = {"error": "The answer could not be completed."}
    return StreamChunk(*position_after(last), "", False, meta)


def as_sse_event(chunk: Chunk, failed: bool) -> str:
    return format_sse_event(chunk, event_name="error" if failed else None, as_json=True)


def as_ws_message(chunk: Chunk, failed: bool) -> str:
    event = "error" if failed else "done" if chunk.done else "chunk"
    return chunk_to_ws_json(chunk, extra={"event": event})
