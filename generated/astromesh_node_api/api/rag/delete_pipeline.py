# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build(name: str) -> Operation[models.NamedStatus]:
    """DELETE /v1/rag/pipelines/{name}"""
    return Operation(
        method="DELETE",
        path="/v1/rag/pipelines/{name}",
        result_type=models.NamedStatus,
        path_params={"name": name},
    )
