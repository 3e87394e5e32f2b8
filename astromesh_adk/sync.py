"""Every name of `streaming`, blocking: threads in place of tasks, and no event loop."""

from astromesh_adk._protocol.wire_formats import chunk_to_ws_json, format_sse_event
from astromesh_adk._sync.browser import sse_events, ws_messages
from astromesh_adk._sync.flow import Context, Flow, Node, create
from astromesh_adk._sync.streaming import emit_stream_events, stream_flow
from astromesh_adk._values.chunks import Headers, Message, StreamChunk
from astromesh_adk._values.targets import connect, disconnect, remote

__all__ = [
    "Context",
    "Flow",
    "Headers",
    "Message",
    "Node",
    "StreamChunk",
    "chunk_to_ws_json",
    "connect",
    "create",
    "disconnect",
    "emit_stream_events",
    "format_sse_event",
    "remote",
    "sse_events",
    "stream_flow",
    "ws_messages",
]
