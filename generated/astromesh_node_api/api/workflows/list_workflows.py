# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build() -> Operation[models.WorkflowList]:
    """GET /v1/workflows/"""
    return Operation(
        method="GET",
        path="/v1/workflows/",
        result_type=models.WorkflowList,
    )
