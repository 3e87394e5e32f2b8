# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build() -> Operation[models.ToolList]:
    """GET /v1/tools/builtin"""
    return Operation(
        method="GET",
        path="/v1/tools/builtin",
        result_type=models.ToolList,
    )
