"""Every name of `streaming`, blocking: threads in place of tasks, and no event loop."""

from astromesh_adk._agent.targets import connect, disconnect, remote
from astromesh_adk._browser.body_sync import Streamable, sse_events, ws_messages
from astromesh_adk._browser.formats import chunk_to_ws_json, format_sse_event
from astromesh_adk._core.chunks import Chunk, Headers, Message, StreamChunk
from astromesh_adk._flows.flow_sync import Context, Flow, Node, Recipients, create
from astromesh_adk._flows.helpers_sync import (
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
