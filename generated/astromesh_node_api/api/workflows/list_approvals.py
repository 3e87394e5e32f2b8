# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build(*, approver: str | None = None) -> Operation[models.ApprovalList]:
    """GET /v1/workflows/approvals"""
    return Operation(
        method="GET",
        path="/v1/workflows/approvals",
        result_type=models.ApprovalList,
        query={"approver": approver},
    )
