# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build(agent_name: str, channel_type: str) -> Operation[models.Acknowledgement]:
    """POST /v1/agents/{agent_name}/channels/{channel_type}/webhook"""
    return Operation(
        method="POST",
        path="/v1/agents/{agent_name}/channels/{channel_type}/webhook",
        result_type=models.Acknowledgement,
        path_params={"agent_name": agent_name, "channel_type": channel_type},
    )
