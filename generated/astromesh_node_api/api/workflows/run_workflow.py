# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build(name: str, *, body: models.WorkflowRunRequest) -> Operation[models.WorkflowOutcome]:
    """POST /v1/workflows/{name}/run"""
    return Operation(
        method="POST",
        path="/v1/workflows/{name}/run",
        result_type=models.WorkflowOutcome,
        path_params={"name": name},
        body=body,
    )
