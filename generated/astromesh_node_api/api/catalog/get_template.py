# Generated from openapi/ by scripts/generate.py. Do not edit.

from ... import models
from ...types import Operation


def build(template_name: str) -> Operation[models.Template]:
    """GET /v1/templates/{template_name}"""
    return Operation(
        method="GET",
        path="/v1/templates/{template_name}",
        result_type=models.Template,
        path_params={"template_name": template_name},
    )
