# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build() -> Operation[models.DoctorResponse]:
    """GET /v1/system/doctor"""
    return Operation(
        method="GET",
        path="/v1/system/doctor",
        result_type=models.DoctorResponse,
    )
