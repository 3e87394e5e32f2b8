# Generated from openapi/ by scripts/generate.py. Do not edit.
from typing import Any

from ... import models
from ...types import Operation


def build(*, body: dict[str, Any]) -> Operation[models.NamedStatus]:
    """POST /v1/rag/pipelines"""
    return Operation(
        method="POST",
        path="/v1/rag/pipelines",
        result_type=models.NamedStatus,
        body=body,
    )
