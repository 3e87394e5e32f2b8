# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build(name: str) -> Operation[models.Workflow]:
    """GET /v1/workflows/{name}"""
    return Operation(
        method="GET",
        path="/v1/workflows/{name}",
        result_type=models.Workflow,
        path_params={"name": name},
    )
