# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build(run_id: str, *, body: models.DecisionRequest) -> Operation[models.WorkflowOutcome]:
    """POST /v1/workflows/runs/{run_id}/reject"""
    return Operation(
        method="POST",
        path="/v1/workflows/runs/{run_id}/reject",
        result_type=models.WorkflowOutcome,
        path_params={"run_id": run_id},
        body=body,
    )
