# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build(agent_name: str, session_id: str, *, limit: int = 50) -> Operation[models.History]:
    """GET /v1/memory/{agent_name}/history/{session_id}"""
    return Operation(
        method="GET",
        path="/v1/memory/{agent_name}/history/{session_id}",
        result_type=models.History,
        path_params={"agent_name": agent_name, "session_id": session_id},
        query={"limit": limit},
    )
