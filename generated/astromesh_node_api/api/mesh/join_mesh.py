# Generated from openapi/ by scripts/generate.py. Do not edit.
from typing import Any

from ... import models
from ...types import Operation


def build(*, body: dict[str, Any]) -> Operation[models.MeshState]:
    """POST /v1/mesh/join"""
    return Operation(
        method="POST",
        path="/v1/mesh/join",
        result_type=models.MeshState,
        body=body,
    )
