# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build() -> Operation[models.Acknowledgement]:
    """POST /v1/metrics/reset"""
    return Operation(
        method="POST",
        path="/v1/metrics/reset",
        result_type=models.Acknowledgement,
    )
