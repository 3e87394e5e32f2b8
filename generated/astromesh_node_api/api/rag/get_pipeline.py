# Generated from openapi/ by scripts/generate.py. Do not edit.
from typing import Any

from ...types import Operation


def build(name: str) -> Operation[dict[str, Any]]:
    """GET /v1/rag/pipelines/{name}"""
    return Operation(
        method="GET",
        path="/v1/rag/pipelines/{name}",
        result_type=dict[str, Any],
        path_params={"name": name},
    )
