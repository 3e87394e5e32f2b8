# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build(run_id: str) -> Operation[models.WorkflowRun]:
    """GET /v1/workflows/runs/{run_id}"""
    return Operation(
        method="GET",
        path="/v1/workflows/runs/{run_id}",
        result_type=models.WorkflowRun,
        path_params={"run_id": run_id},
    )
