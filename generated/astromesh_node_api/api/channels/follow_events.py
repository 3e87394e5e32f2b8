# Generated from openapi/ by scripts/generate.py. Do not edit.

from ...types import Operation


def build(*, agent: str | None = None) -> Operation[str]:
    """GET /v1/channels/events"""
    return Operation(
        method="GET",
        path="/v1/channels/events",
        result_type=str,
        query={"agent": agent},
        returns_json=False,
    )
