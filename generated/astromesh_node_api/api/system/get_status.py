# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build() -> Operation[models.StatusResponse]:
    """GET /v1/system/status"""
    return Operation(
        method="GET",
        path="/v1/system/status",
        result_type=models.StatusResponse,
    )
