# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build(agent_name: str, *, query: str = "", top_k: int = 10) -> Operation[models.MemoryMatches]:
    """GET /v1/memory/{agent_name}/semantic"""
    return Operation(
        method="GET",
        path="/v1/memory/{agent_name}/semantic",
        result_type=models.MemoryMatches,
        path_params={"agent_name": agent_name},
        query={"query": query, "top_k": top_k},
    )
