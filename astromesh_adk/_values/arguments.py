"""A tool's parameters: their schema, and the check of what a model sends for them."""

import contextlib
import functools
import inspect
import typing
from collections.abc import Callable
from typing import Any

import msgspec

from astromesh_adk._values import docstrings
from astromesh_adk._values.context import RunContext
from astromesh_adk._values.json import DECODE_ERRORS, ENCODE_ERRORS, encode
from astromesh_adk._values.schemas import json_schema, validate
from astromesh_adk.exceptions import ConfigurationError


class Arguments:
    def __init__(self, function: Callable[..., Any], tool_name: str) -> None:
        self._function = function
        self._what = f"the tool {tool_name!r}"
        parameters = inspect.signature(function).parameters
        hints = self._hints()
        self._context_names = [name for name in parameters if hints.get(name) is RunContext]
        fields: list[Any] = []
        for name, parameter in parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise ConfigurationError(f"a model cannot pass {name!r} by name to {self._what}")
            if name not in self._context_names:
                optional = () if parameter.default is parameter.empty else (msgspec.UNSET,)
                fields.append((name, hints.get(name, Any), *optional))
        self._type = msgspec.defstruct(
            "Arguments", fields, kw_only=True, forbid_unknown_fields=True
        )
        self.schema = json_schema(self._type, self._what)
        del self.schema["title"]
        docstring = inspect.getdoc(function) or ""
        for name, field in self.schema["properties"].items():
            if text := docstrings.parameter_text(docstring, name):
                field["description"] = text
            if (default := parameters[name].default) is not inspect.Parameter.empty:
                with contextlib.suppress(*ENCODE_ERRORS):  # such as infinity, which goes unsaid
                    field["default"] = msgspec.json.decode(encode(default))

    def bind(self, arguments: Any, context: Callable[[], RunContext]) -> Callable[[], Any]:
        """The call that a model asked for, ready to make."""
        try:
            given = msgspec.structs.asdict(validate(arguments, self._type))
        except DECODE_ERRORS as error:
            raise ConfigurationError(f"bad arguments for {self._what}: {error}") from None
        keywords = {name: value for name, value in given.items() if value is not msgspec.UNSET}
        keywords.update((name, context()) for name in self._context_names)
        return functools.partial(self._function, **keywords)

    def _hints(self) -> dict[str, Any]:
        try:
            return typing.get_type_hints(self._function, include_extras=True)
        except (NameError, TypeError) as error:
            raise ConfigurationError(f"{self._what} has a bad hint: {error}") from None
