# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build(*, body: models.ToolExecuteRequest) -> Operation[models.ToolExecution]:
    """POST /v1/tools/execute"""
    return Operation(
        method="POST",
        path="/v1/tools/execute",
        result_type=models.ToolExecution,
        body=body,
    )
