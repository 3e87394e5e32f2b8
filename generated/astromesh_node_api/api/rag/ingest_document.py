# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build(*, body: models.RAGIngestRequest) -> Operation[models.RagIngested]:
    """POST /v1/rag/ingest"""
    return Operation(
        method="POST",
        path="/v1/rag/ingest",
        result_type=models.RagIngested,
        body=body,
    )
