# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build(agent_name: str, *, body: models.AgentRunRequest) -> Operation[models.RunReply]:
    """POST /v1/agents/{agent_name}/run"""
    return Operation(
        method="POST",
        path="/v1/agents/{agent_name}/run",
        result_type=models.RunReply,
        path_params={"agent_name": agent_name},
        body=body,
    )
