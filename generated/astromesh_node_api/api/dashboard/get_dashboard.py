# Generated from openapi/ by scripts/generate.py. Do not edit.

from ...types import Operation


def build() -> Operation[str]:
    """GET /v1/dashboard/"""
    return Operation(
        method="GET",
        path="/v1/dashboard/",
        result_type=str,
        returns_json=False,
    )
