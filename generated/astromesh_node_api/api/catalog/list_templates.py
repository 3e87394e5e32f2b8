# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build() -> Operation[list[models.Template]]:
    """GET /v1/templates"""
    return Operation(
        method="GET",
        path="/v1/templates",
        result_type=list[models.Template],
    )
