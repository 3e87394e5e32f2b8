"""Shapes: each pairs a JSON Schema with the function that reads JSON of that kind.

A reader takes what a person would call the same value, such as "7" or 7.0 for 7, and nothing
that would lose information. `hints.py` builds shapes from type hints.
"""

import contextlib
import decimal
import enum
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from astromesh_adk._core.json import DECODE_ERRORS, simplify

# A fraction stays as its own text until a reader knows whether it is a float or a Decimal.
parse = msgspec.json.Decoder(float_hook=msgspec.Raw).decode
unparse = msgspec.json.Encoder(enc_hook=simplify).encode

# What a library, or a class's own validation, raises for a value that it refuses.
_REFUSALS = (*DECODE_ERRORS, TypeError, AssertionError)
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]{1,3})?")
_SHORT_TIME = re.compile(r"(.{10}[T ])?([0-9]{1,2})(:[0-9]{2})(:[0-9]{2})?(Z|[+-][0-9:]{5})?")
_KINDS = {dict: "object", list: "array", type(None): "null", msgspec.Raw: "float"}


class Leniency(enum.IntEnum):
    """A union tries its members at each level in turn, so that the closest fit wins."""

    EXACT = 0
    RESPELL = 1
    DROP_UNKNOWN = 2


class Shape(NamedTuple):
    schema: dict[str, Any]
    read: Callable[[Any, Leniency], Any]

    def described(self, **keywords: Any) -> "Shape":
        return Shape(self.schema | keywords, self.read)


class Field(NamedTuple):
    shape: Shape
    required: bool


class Mismatch(ValueError):
    """The data does not fit. Each enclosing reader adds its step to `path`."""

    path = ""

    def __str__(self) -> str:
        return super().__str__() + (f" - at `${self.path}`" if self.path else "")


def plain(data: Any, number: Callable[[str], Any] = float) -> Any:
    """Returns what `parse` gave as ordinary values."""
    if type(data) is msgspec.Raw:
        return number(str(data, "ascii"))
    if type(data) is dict:
        return {key: plain(item, number) for key, item in data.items()}
    return [plain(item, number) for item in data] if type(data) is list else data


def float_or_text(text: str) -> float | str:
    """Keeps a number as text if a float would lose some of its digits."""
    value = float(text)
    with contextlib.suppress(decimal.InvalidOperation):
        if decimal.Decimal(repr(value)) == decimal.Decimal(text):
            return value
    return text


ANYTHING = Shape({}, lambda data, _: plain(data))


def leaf(schema: dict[str, Any], convert: Callable[[Any], Any], kind: Any = None) -> Shape:
    """A value that `convert` reads as a whole. One that is of type `kind` needs no reading."""

    def read(data: Any, leniency: Leniency) -> Any:
        if type(data) is kind:
            return data
        try:
            return convert(data)
        except _REFUSALS as error:
            reason = _reason(error)
        for spelling in _other_spellings(data) if leniency else ():
            with contextlib.suppress(*_REFUSALS):
                return convert(spelling)
        raise Mismatch(reason)

    return Shape(schema, read)


def choice(values: Sequence[Any]) -> Shape:
    """One of some constants or enum members."""
    written = [msgspec.json.decode(unparse(value)) for value in values]

    def convert(data: Any) -> Any:
        given = msgspec.json.decode(unparse(data))
        for value, form in zip(values, written, strict=True):
            if form == given and isinstance(form, bool) == isinstance(given, bool):
                return value
        raise ValueError(f"Expected one of {unparse(written).decode()}")

    return leaf({"enum": written}, convert)


def array(item: Shape, build: Callable[[list[Any]], Any] = list) -> Shape:
    def read(data: Any, leniency: Leniency) -> Any:
        items = enumerate(_as_array(data, leniency))
        return _built(build, [_read_part(item, value, leniency, index) for index, value in items])

    return Shape({"type": "array"} | ({"items": item.schema} if item.schema else {}), read)


def fixed_array(items: Sequence[Shape]) -> Shape:
    def read(data: Any, leniency: Leniency) -> Any:
        if len(values := _as_array(data, leniency)) != len(items):
            raise Mismatch(f"Expected `array` of length {len(items)}, got {len(values)}")
        return tuple(_read_part(items[at], value, leniency, at) for at, value in enumerate(values))

    size = {"minItems": len(items), "maxItems": len(items)}
    return Shape({"type": "array", **size, "prefixItems": [item.schema for item in items]}, read)


def mapping(key: Shape, value: Shape) -> Shape:
    def read(data: Any, leniency: Leniency) -> Any:
        found = {}
        for name, item in _as_object(data, leniency).items():
            # JSON has only text for a key, so one of any other type has to be respelled.
            if (read_key := _read_part(key, name, Leniency.RESPELL, name)) in found:
                raise Mismatch(f"Object has the key `{read_key}` twice")
            found[read_key] = _read_part(value, item, leniency, name)
        return found

    values = {"additionalProperties": value.schema} if value.schema else {}
    return Shape({"type": "object", **values}, read)


def record(
    fields: Mapping[str, Field],
    build: Callable[[dict[str, Any]], Any] = dict,
    others: Shape | None = None,
) -> Shape:
    """An object with named fields. `others` is the shape of any further ones."""
    required = [name for name, field in fields.items() if field.required]
    # Plain fields first: in a union of recursive types, a tag then rules a member out at once.
    in_turn = sorted(fields.items(), key=lambda item: _has_parts(item[1].shape.schema))

    def read(data: Any, leniency: Leniency) -> Any:
        given = _as_object(data, leniency)
        if missing := [name for name in required if name not in given]:
            raise Mismatch(f"Object missing required field `{missing[0]}`")
        unknown = [name for name in given if name not in fields]
        if unknown and not others and leniency < Leniency.DROP_UNKNOWN:
            raise Mismatch(f"Object contains unknown field `{unknown[0]}`")
        values = {}
        for name, (shape, is_required) in in_turn:
            try:
                if name in given:
                    values[name] = _read_part(shape, given[name], leniency, name)
            except Mismatch:
                if is_required or given[name] is not None or not leniency:
                    raise  # otherwise null asks for the default
        if others:
            values |= {name: _read_part(others, given[name], leniency, name) for name in unknown}
        return _built(build, {name: values[name] for name in given if name in values})

    properties = {name: field.shape.schema for name, field in fields.items()}
    return Shape({"type": "object", "properties": properties, "required": required}, read)


def union(members: Sequence[Shape]) -> Shape:
    # A float takes a whole number too, so it must not come before an int.
    ordered = sorted(members, key=lambda member: member.schema.get("type") != "integer")

    def read(data: Any, leniency: Leniency) -> Any:
        for level in list(Leniency)[: leniency + 1]:
            errors = []
            for member in ordered:
                try:
                    return member.read(data, level)
                except Mismatch as error:
                    if member.schema != {"type": "null"}:
                        errors.append(error)
        deepest = max(len(error.path) for error in errors)
        closest = [error for error in errors if len(error.path) == deepest]
        if len(closest) == 1 or deepest:
            raise closest[0]
        raise Mismatch(", or: ".join(dict.fromkeys(map(str, closest))))

    return Shape({"anyOf": [member.schema for member in members]}, read)


def _has_parts(schema: dict[str, Any]) -> bool:
    nested = "$ref" in schema or schema.get("type") in ("object", "array")
    return nested or any(map(_has_parts, schema.get("anyOf", ())))


def _read_part(shape: Shape, data: Any, leniency: Leniency, step: object) -> Any:
    try:
        return shape.read(data, leniency)
    except Mismatch as error:
        error.path = (f"[{step}]" if type(step) is int else f".{step}") + error.path
        raise


def _built(build: Callable[[Any], Any], parts: Any) -> Any:
    try:
        return build(parts)
    except _REFUSALS as error:
        raise Mismatch(_reason(error)) from None


def _reason(error: Exception) -> str:
    return str(error) or f"A check failed with {type(error).__name__}"


def _as_array(data: Any, leniency: Leniency) -> Any:
    return _container(data, leniency, (list, tuple, set, frozenset), "array")


def _as_object(data: Any, leniency: Leniency) -> Any:
    return _container(data, leniency, (dict, Mapping), "object")


def _container(data: Any, leniency: Leniency, kinds: tuple[type, ...], name: str) -> Any:
    if isinstance(data, kinds):
        return data
    if leniency and isinstance(data, str):  # small models put nested JSON in a string
        with contextlib.suppress(*DECODE_ERRORS):
            if isinstance(inner := parse(data), kinds):
                return inner
    raise Mismatch(f"Expected `{name}`, got `{_KINDS.get(type(data), type(data).__name__)}`")


def _other_spellings(data: Any) -> Iterator[Any]:
    if type(data) is int:
        yield str(data)
        return
    if type(data) not in (str, float, msgspec.Raw):
        return
    text = (str(data, "ascii") if type(data) is msgspec.Raw else str(data)).strip()
    if _NUMBER.fullmatch(text):
        number = decimal.Decimal(text)
        yield int(number) if number == number.to_integral_value() else msgspec.Raw(str(number))
    elif text.lower() in ("true", "false"):
        yield text.lower() == "true"
    elif found := _SHORT_TIME.fullmatch(text):
        day, hour, minute, second, zone = found.groups("")
        yield f"{day}{hour:0>2}{minute}{second or ':00'}{zone}"
    elif text.startswith(("{", "[")):
        with contextlib.suppress(*DECODE_ERRORS):
            yield parse(text)
