# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build() -> Operation[models.IntegrationList]:
    """GET /v1/integrations"""
    return Operation(
        method="GET",
        path="/v1/integrations",
        result_type=models.IntegrationList,
    )
