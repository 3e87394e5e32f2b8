"""What a browser is shown of a run, and what it is not."""

import logging
from collections.abc import Mapping
from typing import Any

from astromesh_adk._protocol.wire_formats import chunk_to_ws_json, format_sse_event
from astromesh_adk._values.chunks import Chunk, StreamChunk, new_id
from astromesh_adk._values.results import StreamEvent

logger = logging.getLogger("astromesh_adk")

DEFAULT_HEARTBEAT = 10.0
HEARTBEAT = b": keep-alive\n\n"
# An id with no data fires no event, but makes even the earliest reconnect send Last-Event-ID.
OPENING = b"id: start\n\n"
SSE_HEADERS = {
    "Cache-Control": "no-cache, no-transform",
    "X-Accel-Buffering": "no",
    # Compression middleware buffers a stream unless it finds this header already set.
    "Content-Encoding": "identity",
}


def wants_no_run(method: str | None, headers: Mapping[str, str]) -> bool:
    """True for an `EventSource` reconnect, which a 204 ends for good, and for a HEAD."""
    return method == "HEAD" or "last-event-id" in headers


def chunk_parts(event: StreamEvent, details: bool = False) -> tuple[str, bool, dict[str, Any]]:
    """The text, `done` and meta of an event's chunk."""
    meta: dict[str, Any] = {}
    if step := event.step:
        meta["tool"] = step.get("name")
        if details:
            meta["arguments"] = step.get("arguments")
    elif result := event.result:
        meta["answer"] = result.answer
        if details:
            meta.update(tokens=result.tokens, cost=result.cost, session_id=result.session_id)
    return event.content, event.type == "done", meta


def next_chunk(event: StreamEvent, last: Chunk | None, details: bool = False) -> StreamChunk:
    stream_id, seq = _position_after(last)
    return StreamChunk(stream_id, seq, *chunk_parts(event, details))


def failure_chunk(last: Chunk | None) -> StreamChunk:
    """Logs the exception being handled, and gives the chunk that stands in for it."""
    logger.exception("A stream to a browser failed")
    meta = {"error": "The answer could not be completed."}
    return StreamChunk(*_position_after(last), "", False, meta)


def _position_after(last: Chunk | None) -> tuple[str, int]:
    return (last.stream_id, last.seq + 1) if last else (new_id(), 0)


def as_sse_event(chunk: Chunk, failed: bool) -> str:
    return format_sse_event(chunk, event_name="error" if failed else None, as_json=True)


def as_ws_message(chunk: Chunk, failed: bool) -> str:
    event = "error" if failed else "done" if chunk.done else "chunk"
    return chunk_to_ws_json(chunk, extra={"event": event})
