# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build(agent_name: str) -> Operation[models.ChainGraph]:
    """GET /v1/agents/{agent_name}/chain"""
    return Operation(
        method="GET",
        path="/v1/agents/{agent_name}/chain",
        result_type=models.ChainGraph,
        path_params={"agent_name": agent_name},
    )
