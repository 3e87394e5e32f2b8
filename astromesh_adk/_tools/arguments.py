"""A tool's parameters: their schema, and the check of what a model sends for them."""

import contextlib
import functools
import importlib
import inspect
import sys
import types
import typing
from collections.abc import Callable
from typing import Any

import msgspec

from astromesh_adk._core.json import DECODE_ERRORS, ENCODE_ERRORS, encode
from astromesh_adk._core.schemas import has_pydantic_rules, json_schema, validate
from astromesh_adk._tools import docstrings
from astromesh_adk._tools.context import RunContext
from astromesh_adk._tools.observations import BadCall
from astromesh_adk.exceptions import ConfigurationError

_REQUIRED = inspect.Parameter.empty


class Arguments:
    def __init__(self, function: Any, tool_name: str, docstring: str) -> None:
        self._function = function
        self._what = f"the tool {tool_name!r}"
        fields = self._read_signature()
        self._context_names = [
            name for name, (hint, _) in fields.items() if hint in (RunContext, RunContext | None)
        ]
        for name in self._context_names:
            del fields[name]
        self._type = self._type_for(fields)
        self.schema = json_schema(self._type, self._what)
        del self.schema["title"]
        for name, (_, default) in fields.items():
            described = self.schema["properties"].get(name, {})
            if text := docstrings.parameter_text(docstring, name):
                described["description"] = text
            if default is not _REQUIRED:
                with contextlib.suppress(*ENCODE_ERRORS):  # such as infinity, which goes unsaid
                    described["default"] = msgspec.json.decode(encode(default))

    def bind(self, arguments: Any, context: Callable[[], RunContext]) -> Callable[[], Any]:
        """The call that a model asked for, ready to make."""
        try:
            if isinstance(arguments, str | bytes):
                arguments = msgspec.json.decode(arguments)
            valid = validate(arguments, self._type)
        except DECODE_ERRORS as error:
            raise BadCall(f"bad arguments for {self._what}: {error}") from None
        given = msgspec.structs.asdict(valid) if isinstance(valid, msgspec.Struct) else dict(valid)
        keywords = {name: value for name, value in given.items() if value is not msgspec.UNSET}
        keywords.update((name, context()) for name in self._context_names)
        return functools.partial(self._function, **keywords)

    def check(self, arguments: Any) -> dict[str, Any]:
        """Returns the arguments as plain JSON, to show and to keep, or raises `BadCall`."""
        self.bind(arguments, lambda: RunContext("", ""))
        text = arguments if isinstance(arguments, str | bytes) else encode(arguments)
        return msgspec.json.decode(text, type=dict[str, Any])

    def _read_signature(self) -> dict[str, tuple[Any, Any]]:
        """Each parameter's type and default. What a partial has bound is not the model's to set."""
        bound = getattr(self._function, "keywords", ())
        inner = inspect.unwrap(getattr(self._function, "func", self._function))
        names = getattr(inner, "__globals__", None) or vars(sys.modules[type(inner).__module__])
        fields = {}
        for name, parameter in inspect.signature(self._function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise ConfigurationError(f"a model cannot pass {name!r} by name to {self._what}")
            if name not in bound:
                written = Any if parameter.annotation is parameter.empty else parameter.annotation
                holder = types.SimpleNamespace(__annotations__={name: written})
                try:
                    hint = typing.get_type_hints(holder, names, include_extras=True)[name]
                except (NameError, TypeError) as error:
                    raise ConfigurationError(f"{self._what} has a bad hint: {error}") from None
                optional = parameter.default is None and hint is not Any
                fields[name] = hint | None if optional else hint, parameter.default
        return fields

    def _type_for(self, fields: dict[str, tuple[Any, Any]]) -> Any:
        """A struct, or a pydantic model where the hints have its rules or unions of its models."""
        if not any(map(_needs_pydantic, fields.values())):
            members: list[Any] = [
                (name, hint) if default is _REQUIRED else (name, hint, msgspec.UNSET)
                for name, (hint, default) in fields.items()
            ]
            return msgspec.defstruct("Arguments", members, kw_only=True, forbid_unknown_fields=True)
        model_fields = {
            name: (hint, ... if default is _REQUIRED else default)
            for name, (hint, default) in fields.items()
        }
        try:
            pydantic: Any = importlib.import_module("pydantic")
            return pydantic.create_model(
                "Arguments", __config__={"extra": "forbid"}, **model_fields
            )
        except (ImportError, NameError, RuntimeError, TypeError) as error:
            raise ConfigurationError(f"{self._what} has no JSON Schema: {error}") from None


def _needs_pydantic(field: tuple[Any, Any]) -> bool:
    hint, default = field
    models = [member for member in typing.get_args(hint) if hasattr(member, "model_fields")]
    is_field = type(default).__module__ == "pydantic.fields"
    return is_field or len(models) > 1 or has_pydantic_rules(hint)
