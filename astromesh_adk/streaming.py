"""Flows, and streams as server-sent events or WebSocket messages. `sync` has the blocking twins."""

from astromesh_adk._async.browser import sse_events, ws_messages
from astromesh_adk._async.flow import Context, Flow, Node, create
from astromesh_adk._async.streaming import emit_stream_events, stream_flow
from astromesh_adk._protocol.wire_formats import chunk_to_ws_json, format_sse_event
from astromesh_adk._values.chunks import Headers, Message, StreamChunk

__all__ = [
    "Context",
    "Flow",
    "Headers",
    "Message",
    "Node",
    "StreamChunk",
    "chunk_to_ws_json",
    "create",
    "emit_stream_events",
    "format_sse_event",
    "sse_events",
    "stream_flow",
    "ws_messages",
]
