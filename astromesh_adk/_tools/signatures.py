"""Reads a function's signature as the arguments of a tool."""

import functools
import inspect
import sys
import types
import typing
from collections.abc import Callable
from typing import Annotated, Any

from astromesh_adk._core import readers
from astromesh_adk._core.hints import NO_DEFAULT, ShapeBuilder
from astromesh_adk._tools.context import RunContext
from astromesh_adk._tools.docstrings import read_docstring

if sys.version_info >= (3, 14):
    from annotationlib import Format

    # Or a return type that is imported under TYPE_CHECKING would raise NameError.
    _signature = functools.partial(inspect.signature, annotation_format=Format.FORWARDREF)
else:
    _signature = inspect.signature


class Signature:
    """Raises one of `HINT_ERRORS` for a parameter that a model could not pass.

    Attributes:
        shape: The parameters that the model sets. It sets neither a `RunContext` nor what a
            `functools.partial` has bound.
    """

    def __init__(self, function: Callable[..., Any], docstring: str) -> None:
        self._function = function
        self._context_names: list[str] = []
        self._bound, self._names = _bound_keywords_and_globals(function)
        self._pydantic_defaults: dict[str, Any] = {}
        self._builder = ShapeBuilder()
        fields: dict[str, readers.Field] = {}
        others = None
        for name, parameter in _signature(function).parameters.items():
            if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
                raise TypeError(f"a model cannot pass {name!r} by name")
            if name in self._bound:
                continue
            hint = self._hint(parameter)
            if typing.get_origin(hint) is typing.Unpack:
                fields |= self._builder.fields(typing.get_args(hint)[0])
            elif parameter.kind is parameter.VAR_KEYWORD:
                others = self._builder.shape(hint)
            elif _is_context(hint) or (name == "ctx" and hint is Any):
                self._context_names.append(name)
            else:
                fields[name] = self._field(name, hint, parameter.default)
        for name, text in read_docstring(docstring).parameters.items():
            if text and name in fields:
                fields[name] = fields[name]._replace(
                    shape=fields[name].shape.described(description=text)
                )
        shape = readers.record(fields, self._refuse_reserved, others)
        further = False if others is None else others.schema or True
        self.shape = self._builder.with_definitions(shape.described(additionalProperties=further))

    def bind(self, values: dict[str, Any], ctx: RunContext) -> Callable[[], Any]:
        defaults = {
            name: field.get_default(call_default_factory=True)
            for name, field in self._pydantic_defaults.items()
        }
        contexts = dict.fromkeys(self._context_names, ctx)
        return functools.partial(self._function, **defaults | values | contexts)

    def _refuse_reserved(self, values: dict[str, Any]) -> dict[str, Any]:
        """Through `**options`, a model could otherwise replace the customer that was bound."""
        if reserved := values.keys() & {*self._bound, *self._context_names}:
            raise ValueError(f"Object contains unknown field `{min(reserved)}`")
        return values

    def _hint(self, parameter: inspect.Parameter) -> Any:
        written = Any if parameter.annotation is parameter.empty else parameter.annotation
        holder = types.SimpleNamespace(__annotations__={"hint": written})
        try:
            return typing.get_type_hints(holder, self._names, include_extras=True)["hint"]
        except NameError as error:
            raise NameError(
                f"the type of {parameter.name!r} has to be importable at run time ({error})"
            ) from None

    def _field(self, name: str, hint: Any, default: Any) -> readers.Field:
        if type(default).__module__ == "pydantic.fields":
            return self._pydantic_field(name, hint, default)
        if default is inspect.Parameter.empty:
            return self._builder.field(hint, required=True)
        optional = default is None and hint is not Any
        return self._builder.field(typing.Optional[hint] if optional else hint, False, default)  # noqa: UP045

    def _pydantic_field(self, name: str, hint: Any, field: Any) -> readers.Field:
        required = field.is_required()
        if not required:
            self._pydantic_defaults[name] = field
        hint = Annotated[hint, field.description or "", *field.metadata]
        shown = NO_DEFAULT if required or field.default_factory else field.default
        return self._builder.field(hint, required, shown)


def _is_context(hint: Any) -> bool:
    if typing.get_origin(hint) in (Annotated, typing.Union, types.UnionType):
        return any(map(_is_context, typing.get_args(hint)))
    return (typing.get_origin(hint) or hint) is RunContext


def _bound_keywords_and_globals(function: Any) -> tuple[set[str], dict[str, Any]]:
    bound: set[str] = set()
    while isinstance(function := inspect.unwrap(function), functools.partial):
        bound |= function.keywords.keys()
        function = function.func
    names = getattr(function, "__globals__", None) or vars(sys.modules[type(function).__module__])
    # These two may have been imported under TYPE_CHECKING only.
    return bound, {"RunContext": RunContext, "astromesh_adk": sys.modules["astromesh_adk"], **names}
