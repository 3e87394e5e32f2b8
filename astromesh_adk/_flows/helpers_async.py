"""Streams into and out of a flow."""

from collections.abc import AsyncGenerator, Callable, Mapping
from typing import Any, Protocol, TypeAlias

from astromesh_adk._concurrency.sources_async import close_source
from astromesh_adk._concurrency.tasks_asyncio import Returns, Source, iterate
from astromesh_adk._core.chunks import StreamChunk, chunk_parts, is_chunk
from astromesh_adk._core.results import StreamEvent
from astromesh_adk._flows.flow_async import END, Flow
from astromesh_adk._flows.penguiflow_asyncio import ForeignRun

EventAdapter: TypeAlias = Callable[[Any], tuple[str, bool, Mapping[str, Any]]]
"""Turns an event into the `(text, done, meta)` of a chunk."""


class FlowLike(Protocol):
    """A `Flow`, or PenguiFlow's."""

    def emit(self, msg: Any, to: Any = None) -> Returns[None]: ...
    def fetch(self) -> Returns[Any]: ...


class ContextLike(Protocol):
    """A `Context`, or PenguiFlow's."""

    def emit_chunk(
        self, *, parent: Any, text: str, done: bool, meta: Any, to: Any
    ) -> Returns[Any]: ...


async def stream_flow(
    flow: FlowLike,
    parent_msg: Any,
    *,
    to: Any = None,
    timeout: float | None = None,
    include_final: bool = False,
) -> AsyncGenerator[Any, None]:
    """Sends a message into a running flow, and yields its chunks up to the terminal one.

    Each call sees only its own message's chunks. Closing it early stops that work. The flow
    keeps running.

    Args:
        flow: The flow.
        parent_msg: The message.
        to: The first node or nodes to send it to; by default all.
        timeout: The seconds to wait for each item.
        include_final: Also yield the payload that follows the terminal chunk, or, if the run
            ends without such a chunk, its last payload.

    Raises:
        TimeoutError: An item took longer than `timeout`.
        ConfigurationError: The flow is not running, or `to` is not one of its first nodes.
        ADKError: The flow was stopped meanwhile.
        Exception: Whatever a node raised.
    """
    run = flow._private_run() if isinstance(flow, Flow) else ForeignRun(flow, include_final)
    complete, final = False, END
    try:
        await run.start(parent_msg, to)
        while True:
            if timeout is not None and not await run.wait_ready(timeout):
                raise TimeoutError(f"The flow gave nothing for {timeout:g} s")
            if (item := await run.get()) is END:
                break
            payload = getattr(item, "payload", item)
            if not is_chunk(payload):
                final = payload
                # Where a run's end cannot be seen, a payload has to count as the end.
                if complete or not run.reports_end:
                    complete = True
                    break
                continue
            if payload.done:
                complete, final = True, END
            yield payload
            if complete and not include_final:
                break
        if include_final and final is not END:
            yield final
    finally:
        await run.leave(stop_work=not complete)


async def emit_stream_events(
    source: Source[Any],
    ctx: ContextLike,
    parent_msg: Any,
    *,
    adapter: EventAdapter | None = None,
    to: Any = None,
    final_meta: Mapping[str, Any] | None = None,
) -> None:
    """Emits a chunk for each event of `source`, and closes `source` afterwards.

    Args:
        source: An agent's stream, or any provider's events.
        ctx: The node's context.
        parent_msg: The message that the chunks belong to.
        adapter: Turns an event into `(text, done, meta)`. By default an agent's events and
            chunks keep their meaning, and anything else is `(str(event), False, {})`.
        to: The node or nodes to emit to; by default all that follow.
        final_meta: The meta of the empty terminal chunk that is added if no event was `done`.

    Raises:
        Exception: Whatever `source`, `adapter` or `ctx` raises. No terminal chunk is then added.
    """
    adapt = adapter or _default_adapter
    finished = False
    try:
        async for event in iterate(source):
            text, done, meta = adapt(event)
            await ctx.emit_chunk(parent=parent_msg, text=text, done=done, meta=meta, to=to)
            finished = finished or done
    finally:
        await close_source(source)
    if not finished:
        await ctx.emit_chunk(parent=parent_msg, text="", done=True, meta=final_meta or {}, to=to)


def _default_adapter(event: Any) -> tuple[str, bool, Mapping[str, Any]]:
    if type(event) is StreamEvent:
        return chunk_parts(event)
    if type(event) is StreamChunk:
        return event.text, event.done, event.meta
    return str(event), False, {}
