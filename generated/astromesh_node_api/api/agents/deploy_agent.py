# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build(agent_name: str) -> Operation[models.AgentStatus]:
    """POST /v1/agents/{agent_name}/deploy"""
    return Operation(
        method="POST",
        path="/v1/agents/{agent_name}/deploy",
        result_type=models.AgentStatus,
        path_params={"agent_name": agent_name},
    )
