# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build(*, body: models.RegisterBlueprintRequest) -> Operation[models.WorkflowRegistration]:
    """POST /v1/workflows/register"""
    return Operation(
        method="POST",
        path="/v1/workflows/register",
        result_type=models.WorkflowRegistration,
        body=body,
    )
