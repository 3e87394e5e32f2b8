"""Compares two OpenAPI descriptions of a node."""

from collections.abc import Iterator
from typing import Any

Outline = dict[str, dict[str, str]]


def outline(description: dict[str, Any]) -> Outline:
    """Maps each operation ("GET /v1/health") to its fields and their types."""
    schemas = description.get("components", {}).get("schemas", {})
    return {
        f"{method.upper()} {path}": dict(sorted(_operation_fields(operation, schemas)))
        for path, methods in sorted(description["paths"].items())
        for method, operation in sorted(methods.items())
    }


def differences(old: Outline, new: Outline) -> list[str]:
    """Returns a line for each operation or field that was added, removed or changed."""
    lines = [f"added {operation}" for operation in new if operation not in old]
    lines += [f"removed {operation}" for operation in old if operation not in new]
    for operation in sorted(old.keys() & new.keys()):
        before, after = old[operation], new[operation]
        for field in sorted(before.keys() | after.keys()):
            if field not in before:
                lines.append(f"changed {operation}: added {field} ({after[field]})")
            elif field not in after:
                lines.append(f"changed {operation}: removed {field}")
            elif before[field] != after[field]:
                lines.append(f"changed {operation}: {field} was {before[field]}, is {after[field]}")
    return lines


def _operation_fields(
    operation: dict[str, Any], schemas: dict[str, Any]
) -> Iterator[tuple[str, str]]:
    for parameter in operation.get("parameters", []):
        kind = _kind(parameter.get("schema", {}), parameter.get("required", False))
        yield f"{parameter['in']}.{parameter['name']}", kind
    bodies = [("body", operation.get("requestBody", {}))] + [
        ("response", response)
        for status, response in operation.get("responses", {}).items()
        if status.startswith("2")
    ]
    for name, body in bodies:
        for content in body.get("content", {}).values():
            yield from _fields(name, content.get("schema", {}), schemas, ())


def _fields(
    prefix: str, schema: dict[str, Any], schemas: dict[str, Any], parents: tuple[str, ...]
) -> Iterator[tuple[str, str]]:
    if (reference := schema.get("$ref")) and reference not in parents:
        referred = schemas[reference.rpartition("/")[2]]
        yield from _fields(prefix, referred, schemas, (*parents, reference))
    for name, field in schema.get("properties", {}).items():
        yield f"{prefix}.{name}", _kind(field, name in schema.get("required", ()))
        yield from _fields(f"{prefix}.{name}", field, schemas, parents)
    for inner in (
        schema.get("items"),
        schema.get("additionalProperties"),
        *schema.get("anyOf", ()),
    ):
        if isinstance(inner, dict):
            yield from _fields(prefix, inner, schemas, parents)


def _kind(schema: dict[str, Any], required: bool = False) -> str:
    if "anyOf" in schema:
        kind = " | ".join(map(_kind, schema["anyOf"]))
    elif "enum" in schema:
        kind = " | ".join(map(repr, schema["enum"]))
    elif "items" in schema:
        kind = f"array of {_kind(schema['items'])}"
    else:
        kind = str(schema.get("type", "object" if "$ref" in schema else "any"))
    return f"required {kind}" if required else kind
