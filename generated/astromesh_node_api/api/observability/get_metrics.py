# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build() -> Operation[models.Metrics]:
    """GET /v1/metrics/"""
    return Operation(
        method="GET",
        path="/v1/metrics/",
        result_type=models.Metrics,
    )
