# Generated from openapi/ by scripts/generate.py. Do not edit.
from typing import Any, Generic, TypeVar

import attrs

T = TypeVar("T")


@attrs.define(kw_only=True)
class Operation(Generic[T]):
    """A request that has not been sent, and the type of its answer."""

    method: str
    path: str
    result_type: Any = attrs.field(repr=False)
    path_params: dict[str, Any] = attrs.field(factory=dict)
    # These three can hold secrets.
    query: dict[str, Any] = attrs.field(factory=dict, repr=False)
    headers: dict[str, Any] = attrs.field(factory=dict, repr=False)
    body: Any = attrs.field(default=None, repr=False)
    returns_json: bool = attrs.field(default=True, repr=False)
