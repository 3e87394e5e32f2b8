"""Chunks as a browser gets them, and the fixed sentences that stand in for a failure."""

import logging

from astromesh_adk._browser.formats import chunk_to_ws_json, format_sse_event
from astromesh_adk._core.chunks import Chunk, StreamChunk

logger = logging.getLogger("astromesh_adk")

FAILED = "The answer could not be completed."
STOPPED = "The answer was stopped."


def log_failure() -> None:
    """Logs the exception being handled, of which the browser learns nothing."""
    logger.exception("A stream to a browser failed")


def failure_chunk(stream_id: str, seq: int, stopped: bool = False) -> StreamChunk:
    meta = {"error": STOPPED, "stopped": True} if stopped else {"error": FAILED}
    return StreamChunk(stream_id, seq, "", False, meta)


def as_sse_event(chunk: Chunk, failed: bool) -> str:
    return format_sse_event(chunk, event_name="error" if failed else None, as_json=True)


def as_ws_message(chunk: Chunk, failed: bool) -> str:
    event = "error" if failed else "done" if chunk.done else "chunk"
    return chunk_to_ws_json(chunk, extra={"event": event})
