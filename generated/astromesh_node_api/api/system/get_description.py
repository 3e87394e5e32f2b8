# Generated from openapi/ by scripts/generate.py. Do not edit.
from typing import Any

from ...types import Operation


def build() -> Operation[dict[str, Any]]:
    """GET /openapi.json"""
    return Operation(
        method="GET",
        path="/openapi.json",
        result_type=dict[str, Any],
    )
