# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build(agent_name: str, session_id: str) -> Operation[models.HistoryCleared]:
    """DELETE /v1/memory/{agent_name}/history/{session_id}"""
    return Operation(
        method="DELETE",
        path="/v1/memory/{agent_name}/history/{session_id}",
        result_type=models.HistoryCleared,
        path_params={"agent_name": agent_name, "session_id": session_id},
    )
