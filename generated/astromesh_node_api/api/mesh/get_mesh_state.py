# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build() -> Operation[models.MeshState]:
    """GET /v1/mesh/state"""
    return Operation(
        method="GET",
        path="/v1/mesh/state",
        result_type=models.MeshState,
    )
