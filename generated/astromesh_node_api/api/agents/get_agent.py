# Generated from openapi/ by scripts/generate.py. Do not edit.
from typing import Any

from ...types import Operation


def build(agent_name: str) -> Operation[dict[str, Any]]:
    """GET /v1/agents/{agent_name}"""
    return Operation(
        method="GET",
        path="/v1/agents/{agent_name}",
        result_type=dict[str, Any],
        path_params={"agent_name": agent_name},
    )
