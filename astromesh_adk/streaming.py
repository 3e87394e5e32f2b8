"""Flows, and streams as server-sent events or WebSocket messages. `sync` has the blocking twins."""

from astromesh_adk._browser.body_async import Streamable, sse_events, ws_messages
from astromesh_adk._browser.formats import chunk_to_ws_json, format_sse_event
from astromesh_adk._core.chunks import Chunk, Headers, Message, StreamChunk
from astromesh_adk._flows.flow_async import Context, Flow, Node, Recipients, create
from astromesh_adk._flows.helpers_async import (
    ContextLike,
    EventAdapter,
    FlowLike,
    emit_stream_events,
    stream_flow,
)
from astromesh_adk._flows.policy import NodePolicy

__all__ = [
    "Chunk",
    "Context",
    "ContextLike",
    "EventAdapter",
    "Flow",
    "FlowLike",
    "Headers",
    "Message",
    "Node",
    "NodePolicy",
    "Recipients",
    "StreamChunk",
    "Streamable",
    "chunk_to_ws_json",
    "create",
    "emit_stream_events",
    "format_sse_event",
    "sse_events",
    "stream_flow",
    "ws_messages",
]
