# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build(*, agent: str | None = None, limit: int = 20) -> Operation[models.TraceList]:
    """GET /v1/traces/"""
    return Operation(
        method="GET",
        path="/v1/traces/",
        result_type=models.TraceList,
        query={"agent": agent, "limit": limit},
    )
