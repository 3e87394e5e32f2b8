"""Our own format: `start`, then `chunk` events, then `done` or `error`."""

import attrs

from astromesh_adk._browser.events import as_sse_event, failure_chunk
from astromesh_adk._browser.formats import to_json
from astromesh_adk._browser.protocols.encoder import Encoder, Failure, Outline
from astromesh_adk._core.chunks import Chunk, StreamChunk, chunk_parts
from astromesh_adk._core.results import RunResult, StreamEvent


class ChunkEncoder(Encoder):
    def __init__(self, outline: Outline) -> None:
        super().__init__(outline)
        self._stream_id, self._seq = outline.answer_id, 0
        self._last_chunk = ""

    def _first_event(self) -> str:
        # It has a chunk's fields, for a page that reads every event as one.
        data = {"stream_id": self._stream_id, "text": "", "done": False, "meta": {}}
        return f"event: start\ndata: {to_json(data)}\n\n"

    def event(self, event: StreamEvent) -> str:
        parts = chunk_parts(event, self.outline.details)
        return self._encode(StreamChunk(self._stream_id, self._seq, *parts))

    def chunk(self, chunk: Chunk) -> str:
        if not chunk.done:
            return self._encode(chunk)
        self._last_chunk = self._encode(chunk)
        return ""

    def finish(self, result: RunResult) -> str:
        return self._last_chunk or self.event(StreamEvent("done", result=result))

    def fail(self, failure: Failure) -> str:
        chunk = failure_chunk(self._stream_id, self._seq, failure.stopped)
        if failure.pending:
            chunk.meta["pending"] = attrs.asdict(failure.pending)
        return as_sse_event(chunk, True)

    def fail_after(self, events: int) -> str:
        self._seq = max(0, events - 1)  # `start` has no number
        return self.fail(Failure())

    def _encode(self, chunk: Chunk) -> str:
        text = as_sse_event(chunk, False)
        self._stream_id, self._seq = chunk.stream_id, chunk.seq + 1
        return text
