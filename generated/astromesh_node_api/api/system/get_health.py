# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build() -> Operation[models.Health]:
    """GET /v1/health"""
    return Operation(
        method="GET",
        path="/v1/health",
        result_type=models.Health,
    )
