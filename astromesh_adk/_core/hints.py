"""Builds the shape of a type hint.

Containers, records and unions are opened here, since msgspec refuses many unions that people
write. Every other type is left to msgspec, or to pydantic if it is one of pydantic's.
"""

import contextlib
import dataclasses
import datetime
import decimal
import enum
import importlib
import inspect
import types
import typing
from collections import abc, deque
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import Annotated, Any, Literal, get_args, get_origin

import attrs
import msgspec

from astromesh_adk._core import readers
from astromesh_adk._core.json import ENCODE_ERRORS, encode
from astromesh_adk._core.readers import Field, Leniency, Shape

# What `typing`, msgspec and pydantic raise for a hint that they cannot use.
HINT_ERRORS = (ImportError, NameError, RuntimeError, TypeError)
NO_DEFAULT: Any = object()

_AS_LIST = list, abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable
_ARRAYS: dict[Any, Callable[[list[Any]], Any]] = dict.fromkeys(_AS_LIST, list) | {
    tuple: tuple,
    set: set,
    frozenset: frozenset,
    deque: deque,
    abc.Set: set,
    abc.MutableSet: set,
    abc.Iterator: iter,
}
_MAPPINGS = dict, abc.Mapping, abc.MutableMapping
_FORMATS = {datetime.datetime: "date-time", datetime.time: "time"}  # which msgspec leaves out
_QUALIFIERS = "Required", "NotRequired", "ReadOnly", "Final"


class ShapeBuilder:
    """Builds the shapes of one schema.

    The node and small models follow no reference, so only a recursive type is given one.
    """

    def __init__(self) -> None:
        self._definitions: dict[str, Any] = {}
        self._unfinished: dict[Any, tuple[str, list[Shape]]] = {}

    def with_definitions(self, root: Shape) -> Shape:
        return root.described(**{"$defs": self._definitions}) if self._definitions else root

    def shape(self, hint: Any) -> Shape:
        origin, args = get_origin(hint) or hint, get_args(hint)
        if hint in (Any, object):
            return readers.ANYTHING
        if origin is Annotated:
            return self._annotated(hint)
        if _needs_pydantic(hint):
            return self._by_pydantic(hint)
        if origin in (typing.Union, types.UnionType):
            return readers.union([self.shape(member) for member in args])
        if origin is tuple and args and args[-1] is not ...:
            return readers.fixed_array([self.shape(item) for item in args])
        if origin in _ARRAYS:
            return readers.array(self.shape(args[0] if args else Any), _ARRAYS[origin])
        if origin in _MAPPINGS:
            return readers.mapping(*map(self.shape, args or (Any, Any)))
        if getattr(origin, "_name", None) in _QUALIFIERS:
            return self.shape(args[0])
        if isinstance(hint, typing.NewType):
            return self.shape(hint.__supertype__)
        if isinstance(hint, typing.TypeVar):
            return self.shape(hint.__bound__ or Any)
        if _is_record(origin) or hasattr(origin, "__value__"):  # the latter is `type X = ...`
            return self._named(hint, origin)
        return self._leaf(hint)

    def field(self, hint: Any, required: bool, default: Any = NO_DEFAULT) -> Field:
        shape = self.shape(hint)
        if default is not NO_DEFAULT:
            with contextlib.suppress(*ENCODE_ERRORS):  # such as infinity, which goes unsaid
                shape = shape.described(default=msgspec.json.decode(encode(default)))
        return Field(shape, required)

    def fields(self, hint: Any) -> dict[str, Field]:
        """Returns the fields of a dataclass, an attrs class or a TypedDict."""
        return {
            name: self.field(_filled_in(field_hint, hint), required, default)
            for name, field_hint, required, default in _declared(get_origin(hint) or hint)
        }

    def _annotated(self, hint: Any) -> Shape:
        inner, *notes = get_args(hint)
        if any(type(note).__module__.startswith(("pydantic", "annotated_types")) for note in notes):
            shape = self._by_pydantic(hint)
        elif any(isinstance(note, msgspec.Meta) for note in notes):
            shape = self._by_msgspec(hint)
        else:
            shape = self.shape(inner)
        texts = [getattr(note, "documentation", note) for note in notes]
        text = " ".join(text for text in texts if isinstance(text, str))
        return shape.described(description=text) if text else shape

    def _named(self, hint: Any, origin: Any) -> Shape:
        """A type that has a name, and so can refer to itself."""
        if hint in self._unfinished:
            name, finished = self._unfinished[hint]
            self._definitions[name] = None
            return Shape({"$ref": f"#/$defs/{name}"}, lambda *given: finished[0].read(*given))
        name, finished = origin.__name__, []
        while name in self._definitions or name in dict(self._unfinished.values()):
            name += "_"
        self._unfinished[hint] = name, finished
        if _is_record(origin):
            finished.append(self._record(hint, origin))
        else:
            finished.append(self.shape(_filled_in(origin.__value__, hint)))
        del self._unfinished[hint]
        if name in self._definitions:
            self._definitions[name] = finished[0].schema
        return finished[0]

    def _record(self, hint: Any, kind: Any) -> Shape:
        aliases = {f.name: f.alias for f in attrs.fields(kind)} if attrs.has(kind) else {}
        schema, read = readers.record(
            self.fields(hint),
            lambda values: kind(**{aliases.get(name, name): v for name, v in values.items()}),
        )
        schema = {"title": kind.__name__} | schema
        # A dataclass without a docstring is given its signature as one.
        if (doc := vars(kind).get("__doc__")) and not doc.startswith(f"{kind.__name__}("):
            schema["description"] = inspect.cleandoc(doc)
        return Shape(
            schema, lambda data, level: data if kind in type(data).__mro__ else read(data, level)
        )

    def _leaf(self, hint: Any) -> Shape:
        if isinstance(hint, type) and issubclass(hint, PurePath):
            return readers.leaf({"type": "string"}, hint)
        try:
            shape = self._by_msgspec(hint)
        except TypeError:  # its choices can only be all text or all whole numbers
            if get_origin(hint) is Literal or isinstance(hint, enum.EnumType):
                return readers.choice(get_args(hint) or list(hint))
            raise
        return shape.described(format=_FORMATS[hint]) if hint in _FORMATS else shape

    def _by_msgspec(self, hint: Any) -> Shape:
        inner: dict[Any, Shape] = {}

        def describe(custom: Any) -> dict[str, Any]:
            if not (_needs_pydantic(custom) or issubclass(custom, PurePath)):
                raise TypeError(f"the type {custom.__name__} is not supported")
            return inner.setdefault(custom, self.shape(custom)).schema

        def convert(data: Any) -> Any:
            value = decode(readers.unparse(data))
            if type(value) is decimal.Decimal and not value.is_finite():
                raise ValueError("Expected a finite number")
            return value

        schema = self._inlined(msgspec.json.schema(hint, schema_hook=describe))
        decode = msgspec.json.Decoder(
            hint, dec_hook=lambda custom, data: inner[custom].read(data, Leniency.RESPELL)
        ).decode
        return readers.leaf(schema, convert, type(None) if hint is None else hint)

    def _by_pydantic(self, hint: Any) -> Shape:
        adapter = importlib.import_module("pydantic").TypeAdapter(hint)

        def convert(data: Any) -> Any:
            # As JSON, so that strict dates pass. Long numbers as text, or pydantic rounds them.
            return adapter.validate_json(
                readers.unparse(readers.plain(data, readers.float_or_text))
            )

        return readers.leaf(self._inlined(adapter.json_schema()), convert, hint)

    def _inlined(self, schema: dict[str, Any]) -> dict[str, Any]:
        definitions, recursive = schema.pop("$defs", {}), self._definitions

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


def _needs_pydantic(hint: Any) -> bool:
    """Of a union of models, pydantic knows best which one is meant."""
    if get_origin(hint) in (typing.Union, types.UnionType):
        return sum(hasattr(member, "model_fields") for member in get_args(hint)) > 1 and all(
            member is type(None) or _needs_pydantic(member) for member in get_args(hint)
        )
    return hasattr(hint, "__get_pydantic_core_schema__") or hasattr(hint, "__pydantic_validator__")


def _is_record(kind: Any) -> bool:
    return isinstance(kind, type) and (
        dataclasses.is_dataclass(kind) or attrs.has(kind) or hasattr(kind, "__required_keys__")
    )


def _declared(kind: Any) -> Iterator[tuple[str, Any, bool, Any]]:
    """Yields each field's name, its hint, whether it is required, and any default to show."""
    hints = typing.get_type_hints(
        kind, localns={kind.__name__: kind} | _type_parameters(kind), include_extras=True
    )
    if hasattr(kind, "__dataclass_fields__"):
        for name, parameter in inspect.signature(kind).parameters.items():
            hint = hints.get(name, Any)
            default = getattr(kind.__dataclass_fields__.get(name), "default", None)
            yield (
                name,
                hint.type if isinstance(hint, dataclasses.InitVar) else hint,
                parameter.default is parameter.empty,
                NO_DEFAULT if default is dataclasses.MISSING else default,
            )
    elif attrs.has(kind):
        for field in attrs.fields(kind):
            if field.init:
                required = field.default is attrs.NOTHING
                shown = not required and not hasattr(field.default, "factory")
                hint = hints.get(field.name, field.type or Any)
                yield field.name, hint, required, field.default if shown else NO_DEFAULT
    else:
        for name, hint in hints.items():
            # A TypedDict cannot see `Required` or `NotRequired` in an annotation that is a string.
            qualifier = getattr(get_origin(hint), "_name", None)
            required = name in kind.__required_keys__ and qualifier != "NotRequired"
            yield name, hint, required or qualifier == "Required", NO_DEFAULT


def _type_parameters(kind: Any) -> dict[str, Any]:
    return {variable.__name__: variable for variable in getattr(kind, "__type_params__", ())}


def _filled_in(hint: Any, generic: Any) -> Any:
    """Replaces the type variables in `hint` with the arguments of a hint such as `Page[Order]`."""
    given = dict(
        zip(getattr(get_origin(generic), "__parameters__", ()), get_args(generic), strict=False)
    )
    if isinstance(hint, typing.TypeVar):
        return given.get(hint, hint)
    if get_origin(hint) and (variables := getattr(hint, "__parameters__", ())):
        return hint[tuple(given.get(variable, variable) for variable in variables)]
    return hint
