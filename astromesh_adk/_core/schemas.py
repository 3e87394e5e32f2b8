"""From a type hint to a JSON Schema, and from JSON to a validated value of that type."""

import functools
import importlib
from pathlib import PurePath
from typing import Any, get_args

import msgspec

from astromesh_adk._core.json import encode
from astromesh_adk.exceptions import ConfigurationError


def json_schema(hint: Any, name: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(_encoded_schema(hint), type=dict[str, Any])
    except (ImportError, NameError, RuntimeError, TypeError) as error:  # msgspec's and pydantic's
        raise ConfigurationError(f"{name} has no JSON Schema: {error}") from None


def output_schema(output_type: type[Any] | None) -> dict[str, Any] | None:
    return None if output_type is None else json_schema(output_type, "output_type")


def validate(data: Any, hint: Any) -> Any:
    """Raises one of `DECODE_ERRORS` where `data` does not fit."""
    if has_pydantic_rules(hint):
        return _build(hint, data)
    return msgspec.convert(data, hint, dec_hook=_build, str_keys=True)


def has_pydantic_rules(hint: Any) -> bool:
    """Whether the hint has constraints that msgspec would pass over in silence."""
    if isinstance(hint, type):
        return hasattr(hint, "__pydantic_validator__") and hasattr(hint, "__dataclass_fields__")
    is_rule = type(hint).__module__.startswith(("pydantic", "annotated_types"))
    return is_rule or any(map(has_pydantic_rules, get_args(hint)))


@functools.lru_cache(maxsize=256)
def _encoded_schema(hint: Any) -> bytes:
    recursive: dict[str, Any] = {}

    def describe(custom: Any) -> dict[str, Any]:
        if isinstance(custom, type) and issubclass(custom, PurePath):
            return {"type": "string"}
        return _inlined(_adapter(custom).json_schema(), recursive)

    if has_pydantic_rules(hint):
        schema = describe(hint)
    else:
        schema = _inlined(msgspec.json.schema(hint, schema_hook=describe), recursive)
    return msgspec.json.encode(schema | {"$defs": recursive} if recursive else schema)


def _inlined(schema: dict[str, Any], recursive: dict[str, Any]) -> dict[str, Any]:
    """The node and small models follow no reference. Only a recursive type keeps its own."""
    definitions = schema.pop("$defs", {})

    def inline(node: Any, parents: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [inline(item, parents) for item in node]
        if not isinstance(node, dict):
            return node
        name = str(node.get("$ref", "")).removeprefix("#/$defs/")
        if name in definitions and name not in parents:
            beside = {key: value for key, value in node.items() if key != "$ref"}
            return inline(definitions[name] | beside, (*parents, name))
        if name in definitions and name not in recursive:
            recursive[name] = None  # first, or the next line would come back here
            recursive[name] = inline(definitions[name], (name,))
        return {key: inline(value, parents) for key, value in node.items()}

    return dict(inline(schema, ()))


def _build(custom: Any, data: Any) -> Any:
    if isinstance(custom, type) and issubclass(custom, PurePath):
        return custom(data)
    return _adapter(custom).validate_json(encode(data))  # as JSON, so that strict dates pass


@functools.lru_cache(maxsize=256)
def _adapter(hint: Any) -> Any:
    if not (has_pydantic_rules(hint) or hasattr(hint, "__get_pydantic_core_schema__")):
        raise TypeError(f"the type {getattr(hint, '__name__', hint)} is not supported")
    return importlib.import_module("pydantic").TypeAdapter(hint)
