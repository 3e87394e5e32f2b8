"""Checks arguments against the JSON Schema that a `Tool` subclass gives."""

import functools
from typing import Annotated, Any

import msgspec

from astromesh_adk._core import readers
from astromesh_adk._core.hints import ShapeBuilder
from astromesh_adk._core.readers import Leniency, Shape

_TYPES: dict[str, Any] = {
    "string": str,
    "integer": int,
    "number": float,
    "boolean": bool,
    "null": None,
}
_NUMBER_RULES = {
    "minimum": "ge",
    "maximum": "le",
    "exclusiveMinimum": "gt",
    "exclusiveMaximum": "lt",
    "multipleOf": "multiple_of",
}
# For each type, the schema's keyword and msgspec's name for it.
_RULES = {
    "string": {"minLength": "min_length", "maxLength": "max_length", "pattern": "pattern"},
    "integer": _NUMBER_RULES,
    "number": _NUMBER_RULES,
    "array": {"minItems": "min_length", "maxItems": "max_length"},
}


def shape_of_schema(root: dict[str, Any]) -> Shape:
    """The model is shown the whole schema. Keywords that are not read here only advise it."""
    if _only_lists_properties(root):
        root = _object_of(root)
    if not isinstance(root, dict) or root.setdefault("type", "object") != "object":
        raise TypeError("parameters() must return the schema of an object")
    root.setdefault("properties", {})
    referenced: dict[str, Shape] = {}

    def shape(schema: Any) -> Shape:
        match schema:
            case {"$ref": str(path)}:
                if path not in referenced:
                    referenced[path] = readers.ANYTHING  # first, as it may refer to itself
                    referenced[path] = shape(
                        functools.reduce(dict.__getitem__, path.split("/")[1:], root)
                    )
                return Shape({}, lambda *given: referenced[path].read(*given))
            case {"const": value}:
                return readers.choice([value])
            case {"enum": values}:
                return readers.choice(values)
            case {"type": list(kinds)}:
                return readers.union([shape(schema | {"type": kind}) for kind in kinds])
            case {"type": "object"} | {"properties": _}:
                return object_shape(schema)
            case {"type": "array"}:
                sized = _with_rules(list, "array", schema)
                return readers.array(
                    shape(schema.get("items")), lambda v: msgspec.convert(v, sized)
                )
            case {"type": kind}:
                if kind not in _TYPES:
                    raise TypeError(f"{kind!r} is not a JSON Schema type")
                return _scalar(kind, schema)
            case {"anyOf": members} | {"oneOf": members}:
                return readers.union([shape(member) for member in members])
            case {"allOf": [only]}:
                return shape(only)
        return readers.ANYTHING

    def object_shape(schema: dict[str, Any]) -> Shape:
        required = schema.get("required", [])
        properties = dict.fromkeys(required) | schema.get("properties", {})
        fields = {
            name: readers.Field(shape(described), name in required)
            for name, described in properties.items()
        }
        others = schema.get("additionalProperties", True)
        return readers.record(fields, others=None if others is False else shape(others))

    return Shape(root, shape(root).read)


def _only_lists_properties(schema: Any) -> bool:
    """PyPI's astromesh-adk documents this short form, and a node's manifests use it."""
    return (
        isinstance(schema, dict)
        and "properties" not in schema
        and all(isinstance(value, dict) for value in schema.values())
    )


def _object_of(properties: dict[str, Any]) -> dict[str, Any]:
    flags = {
        name: schema.pop("required")
        for name, schema in properties.items()
        if isinstance(schema.get("required"), bool)
    }
    # Where none is marked as required, each is, unless it has a default or says otherwise.
    usual = not any(flags.values())
    required = [
        name
        for name, schema in properties.items()
        if flags.get(name, usual and "default" not in schema)
    ]
    return {"type": "object", "properties": properties, "required": required}


def _scalar(kind: str, schema: dict[str, Any]) -> Shape:
    shape = ShapeBuilder().shape(_with_rules(_TYPES[kind], kind, schema))

    def read_number(data: Any, leniency: Leniency) -> Any:
        value = shape.read(data, leniency)
        return data if type(data) is int else value  # a whole number stays one, with every digit

    return Shape(shape.schema, read_number) if kind == "number" else shape


def _with_rules(hint: Any, kind: str, schema: dict[str, Any]) -> Any:
    rules = {ours: schema[key] for key, ours in _RULES.get(kind, {}).items() if key in schema}
    return Annotated[hint, msgspec.Meta(**rules)] if rules else hint
