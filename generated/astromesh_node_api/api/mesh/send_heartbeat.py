# Generated from openapi/ by scripts/generate.py. Do not edit.
from typing import Any

from ... import models
from ...types import Operation


def build(*, body: dict[str, Any]) -> Operation[models.Acknowledgement]:
    """POST /v1/mesh/heartbeat"""
    return Operation(
        method="POST",
        path="/v1/mesh/heartbeat",
        result_type=models.Acknowledgement,
        body=body,
    )
