# Generated from openapi/ by scripts/generate.py. Do not edit.
from typing import Any

from ... import models
from ...types import Operation


def build(agent_name: str, *, body: dict[str, Any]) -> Operation[models.AgentStatus]:
    """PUT /v1/agents/{agent_name}"""
    return Operation(
        method="PUT",
        path="/v1/agents/{agent_name}",
        result_type=models.AgentStatus,
        path_params={"agent_name": agent_name},
        body=body,
    )
