# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build(*, body: models.RAGQueryRequest) -> Operation[models.RagMatches]:
    """POST /v1/rag/query"""
    return Operation(
        method="POST",
        path="/v1/rag/query",
        result_type=models.RagMatches,
        body=body,
    )
