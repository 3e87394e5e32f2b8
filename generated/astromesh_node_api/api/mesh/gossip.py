# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build(*, body: models.GossipRequest) -> Operation[models.MeshState]:
    """POST /v1/mesh/gossip"""
    return Operation(
        method="POST",
        path="/v1/mesh/gossip",
        result_type=models.MeshState,
        body=body,
    )
