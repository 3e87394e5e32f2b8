"""From a type hint to a JSON Schema, and from JSON to a validated value of that type."""

import functools
from typing import Any

import msgspec

from astromesh_adk._core.hints import HINT_ERRORS, ShapeBuilder
from astromesh_adk._core.readers import Leniency, Shape, parse
from astromesh_adk.exceptions import ConfigurationError


def json_schema(hint: Any, name: str) -> dict[str, Any]:
    try:
        schema = _shape_of(hint).schema
    except HINT_ERRORS as error:
        raise ConfigurationError(f"{name} has no JSON Schema: {error}") from None
    return msgspec.json.decode(msgspec.json.encode(schema), type=dict[str, Any])  # a copy


def output_schema(output_type: type[Any] | None) -> dict[str, Any] | None:
    return None if output_type is None else json_schema(output_type, "output_type")


def validate(data: Any, hint: Any) -> Any:
    """Returns `data` as a value of the type. Raises one of `DECODE_ERRORS` if it does not fit."""
    return _shape_of(hint).read(data, Leniency.DROP_UNKNOWN)


def validate_json(text: str | bytes, hint: Any) -> Any:
    """As `validate`, but from JSON text, so that a `Decimal` keeps every digit."""
    data, schema = parse(text), _shape_of(hint).schema
    fields = None if schema.get("required") else schema.get("properties")
    value = validate(data, hint)
    # Where every field has a default, any object would fit, such as {"result": {...}}.
    if fields and isinstance(data, dict) and data and fields.keys().isdisjoint(data):
        raise ValueError(f"Object has none of the fields {', '.join(fields)}")
    return value


@functools.lru_cache(maxsize=256)
def _shape_of(hint: Any) -> Shape:
    builder = ShapeBuilder()
    return builder.with_definitions(builder.shape(hint))
