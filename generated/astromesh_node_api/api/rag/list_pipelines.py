# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build() -> Operation[models.PipelineList]:
    """GET /v1/rag/pipelines"""
    return Operation(
        method="GET",
        path="/v1/rag/pipelines",
        result_type=models.PipelineList,
    )
