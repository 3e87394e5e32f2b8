# Generated from openapi/ by scripts/generate.py. Do not edit.
from typing import Any

from ... import models
from ...types import Operation


def build(name: str, *, body: dict[str, Any]) -> Operation[models.NamedStatus]:
    """PUT /v1/rag/pipelines/{name}"""
    return Operation(
        method="PUT",
        path="/v1/rag/pipelines/{name}",
        result_type=models.NamedStatus,
        path_params={"name": name},
        body=body,
    )
