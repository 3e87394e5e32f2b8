"""Messages and chunks, which travel through a flow or to a browser."""

from collections.abc import Mapping
from typing import Any, Protocol

import attrs

from astromesh_adk._core.ids import new_id
from astromesh_adk._core.results import RunResult, StreamEvent


@attrs.define
class Headers:
    """Whom a message belongs to. A flow passes it along and never reads it."""

    tenant: str
    topic: str | None = None
    priority: int = 0


@attrs.define
class Message:
    """A payload on its way through a flow. Chunks inherit `headers`, `trace_id` and `meta`."""

    payload: Any
    headers: Headers
    trace_id: str = attrs.Factory(new_id)
    meta: dict[str, Any] = attrs.Factory(dict)


@attrs.define
class StreamChunk:
    """One piece of a stream. `seq` counts from 0, and the last piece has `done` set."""

    stream_id: str
    seq: int
    text: str
    done: bool = False
    meta: dict[str, Any] = attrs.Factory(dict)


class Chunk(Protocol):
    """A `StreamChunk`: ours, or PenguiFlow's."""

    @property
    def stream_id(self) -> str: ...
    @property
    def seq(self) -> int: ...
    @property
    def text(self) -> str: ...
    @property
    def done(self) -> bool: ...
    @property
    def meta(self) -> Mapping[str, Any]: ...


def is_chunk(payload: object) -> bool:
    return type(payload) is StreamChunk or (
        hasattr(payload, "stream_id") and hasattr(payload, "seq") and hasattr(payload, "done")
    )


def chunk_parts(event: StreamEvent, details: bool = False) -> tuple[str, bool, dict[str, Any]]:
    """Returns the text, `done` and meta of an event's chunk."""
    meta: dict[str, Any] = {}
    if (step := event.step) and event.type == "tool_result":
        meta.update(tool_result=step.get("name"), ok=step.get("ok"))
        if details:
            meta["output"] = step.get("output")
    elif step:
        meta["tool"] = step.get("name")
        if details:
            meta["arguments"] = step.get("arguments")
    elif result := event.result:
        meta = {"answer": result.answer, **result_summary(result, details)}
        if result.pending:
            meta["pending"] = attrs.asdict(result.pending)
    if event.agent:
        meta["agent"] = event.agent
    return event.content, event.type == "done", meta


def result_summary(result: RunResult, details: bool) -> dict[str, Any]:
    """Returns what a browser may know of a result, besides its answer and its pending call."""
    summary: dict[str, Any] = {}
    if result.blocked:
        summary["blocked"] = True
    if proposals := result.proposals:
        summary["proposals"] = [
            attrs.asdict(proposal) if details else {"tool": proposal.tool} for proposal in proposals
        ]
    if details:
        summary.update(tokens=result.tokens, cost=result.cost, session_id=result.session_id)
    return summary


def next_chunk(event: StreamEvent, last: Chunk | None, details: bool = False) -> StreamChunk:
    stream_id, seq = position_after(last)
    return StreamChunk(stream_id, seq, *chunk_parts(event, details))


def position_after(last: Chunk | None) -> tuple[str, int]:
    return (last.stream_id, last.seq + 1) if last else (new_id(), 0)
