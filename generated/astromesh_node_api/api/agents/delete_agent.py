# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build(agent_name: str) -> Operation[models.NamedStatus]:
    """DELETE /v1/agents/{agent_name}"""
    return Operation(
        method="DELETE",
        path="/v1/agents/{agent_name}",
        result_type=models.NamedStatus,
        path_params={"agent_name": agent_name},
    )
