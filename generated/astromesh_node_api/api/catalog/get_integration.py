# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build(slug: str) -> Operation[models.Integration]:
    """GET /v1/integrations/{slug}"""
    return Operation(
        method="GET",
        path="/v1/integrations/{slug}",
        result_type=models.Integration,
        path_params={"slug": slug},
    )
