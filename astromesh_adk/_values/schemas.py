"""From a type hint to a JSON Schema, and from JSON to a validated value of that type."""

import functools
from typing import Any

import msgspec

from astromesh_adk.exceptions import ConfigurationError


def json_schema(hint: Any, name: str) -> dict[str, Any]:
    """References are inlined, because the node and small models do not follow them."""
    try:
        schema: dict[str, Any] = msgspec.json.decode(_encoded_schema(hint))
    except (TypeError, NameError) as error:
        raise ConfigurationError(f"{name} has no JSON Schema: {error}") from None
    return schema


def output_schema(output_type: type[Any] | None) -> dict[str, Any] | None:
    return None if output_type is None else json_schema(output_type, "output_type")


def validate(data: Any, hint: Any) -> Any:
    """Raises `msgspec.ValidationError` where `data` does not fit."""
    return msgspec.convert(data, hint, dec_hook=_from_pydantic, str_keys=True)


@functools.lru_cache(maxsize=256)
def _encoded_schema(hint: Any) -> bytes:
    definitions: dict[str, Any] = {}
    recursive: list[str] = []

    def from_pydantic(model: Any) -> dict[str, Any]:
        if not hasattr(model, "model_json_schema"):
            raise TypeError(f"the type {model.__name__} is not supported")
        schema: dict[str, Any] = model.model_json_schema()
        definitions.update(schema.pop("$defs", {}))
        return schema

    def inline(node: Any, parents: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [inline(item, parents) for item in node]
        if not isinstance(node, dict):
            return node
        if isinstance(reference := node.get("$ref"), str):
            name = reference.rpartition("/")[2]
            if name not in parents:
                beside = {key: value for key, value in node.items() if key != "$ref"}
                return inline(definitions[name] | beside, (*parents, name))
            if name not in recursive:
                recursive.append(name)
        return {key: inline(value, parents) for key, value in node.items()}

    root = msgspec.json.schema(hint, schema_hook=from_pydantic)
    definitions.update(root.pop("$defs", {}))
    root = inline(root, ())
    for name in recursive:  # grows as one recursive type leads to another
        root.setdefault("$defs", {})[name] = inline(definitions[name], (name,))
    return msgspec.json.encode(root)


def _from_pydantic(model: Any, data: Any) -> Any:
    return model.model_validate(data)
