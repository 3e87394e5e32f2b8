# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build(*, body: models.LeaveRequest) -> Operation[models.Acknowledgement]:
    """POST /v1/mesh/leave"""
    return Operation(
        method="POST",
        path="/v1/mesh/leave",
        result_type=models.Acknowledgement,
        body=body,
    )
