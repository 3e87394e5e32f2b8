# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build(*, body: models.ElectionRequest) -> Operation[models.MeshLeader]:
    """POST /v1/mesh/election"""
    return Operation(
        method="POST",
        path="/v1/mesh/election",
        result_type=models.MeshLeader,
        body=body,
    )
