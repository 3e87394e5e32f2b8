# Generated from openapi/ by scripts/generate.py. Do not edit.
from typing import Any

from ...types import Operation


def build(trace_id: str) -> Operation[dict[str, Any]]:
    """GET /v1/traces/{trace_id}"""
    return Operation(
        method="GET",
        path="/v1/traces/{trace_id}",
        result_type=dict[str, Any],
        path_params={"trace_id": trace_id},
    )
