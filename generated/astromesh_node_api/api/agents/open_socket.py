# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build(
    agent_name: str, *, session_id: str
) -> Operation[
    models.StatusEvent
    | models.TokenEvent
    | models.ToolCallEvent
    | models.ToolResultEvent
    | models.DoneEvent
    | models.ErrorEvent
]:
    """The WebSocket handshake. The client then sends a SocketQuery."""
    return Operation(
        method="GET",
        path="/v1/ws/agent/{agent_name}",
        result_type=models.StatusEvent
        | models.TokenEvent
        | models.ToolCallEvent
        | models.ToolResultEvent
        | models.DoneEvent
        | models.ErrorEvent,
        path_params={"agent_name": agent_name},
        query={"session_id": session_id},
    )
