# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build() -> Operation[models.AgentList]:
    """GET /v1/agents"""
    return Operation(
        method="GET",
        path="/v1/agents",
        result_type=models.AgentList,
    )
