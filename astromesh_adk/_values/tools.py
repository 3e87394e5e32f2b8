"""Python functions that a local agent's model can call."""

from __future__ import annotations

import functools
import inspect
import re
import typing
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar, overload

import msgspec

from astromesh_adk._values import docstrings
from astromesh_adk._values.context import RunContext
from astromesh_adk._values.json import DECODE_ERRORS, to_plain
from astromesh_adk._values.schemas import json_schema, validate
from astromesh_adk.exceptions import ConfigurationError

P = ParamSpec("P")
R = TypeVar("R")

_NAME = re.compile(r"[\w-]{1,64}", re.ASCII)  # the chat API's rule


class Tool(Generic[P, R]):
    """A function with a name, a description and a JSON Schema. Calling it calls the function."""

    def __init__(
        self, function: Callable[P, R], name: str | None = None, description: str | None = None
    ) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self.name: str = name or getattr(function, "__name__", "")
        self.description = description or docstrings.summary(inspect.getdoc(function) or "")
        if not _NAME.fullmatch(self.name):
            raise ConfigurationError(
                f"{self.name!r} cannot name a tool: pass a name= of 1 to 64 ASCII letters, "
                "digits, _ and -"
            )

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Tool[..., R]:
        """Binds a tool that was defined as a method."""
        if instance is None or not inspect.isfunction(self.function):
            return self
        return Tool(self.function.__get__(instance), self.name, self.description)

    def __repr__(self) -> str:
        return f"Tool({self.name!r})"

    @functools.cached_property
    def parameters(self) -> dict[str, Any]:
        """The JSON Schema of the arguments.

        Raises:
            ConfigurationError: A parameter's type has no schema.
        """
        schema = json_schema(self._arguments_type, f"the tool {self.name!r}")
        del schema["title"]
        docstring = inspect.getdoc(self.function) or ""
        for name, field in schema["properties"].items():
            if text := docstrings.parameter_text(docstring, name):
                field["description"] = text
            default = self._signature[name].default
            if default is not inspect.Parameter.empty:
                field["default"] = to_plain(default)
        return schema

    def bind_arguments(self, arguments: Any, context: Callable[[], RunContext]) -> Callable[[], R]:
        """The call that a model asked for, ready to make.

        Raises:
            ConfigurationError: The arguments do not fit the function.
        """
        try:
            given = msgspec.structs.asdict(validate(arguments, self._arguments_type))
        except DECODE_ERRORS as error:
            raise ConfigurationError(f"bad arguments for {self.name}: {error}") from None
        keywords = {name: value for name, value in given.items() if value is not msgspec.UNSET}
        for name, parameter in self._signature.items():
            if parameter.annotation is RunContext:
                keywords[name] = context()
        return functools.partial(self.function, **keywords)

    @functools.cached_property
    def _signature(self) -> dict[str, inspect.Parameter]:
        # Read on first use, so that a hint may name a class that is defined further down.
        try:
            hints = typing.get_type_hints(self.function, include_extras=True)
        except (NameError, TypeError) as error:
            raise ConfigurationError(f"the tool {self.name!r} has a bad hint: {error}") from None
        return {
            name: parameter.replace(annotation=hints.get(name, Any))
            for name, parameter in inspect.signature(self.function).parameters.items()
        }

    @functools.cached_property
    def _arguments_type(self) -> type[msgspec.Struct]:
        fields: list[Any] = []
        for name, parameter in self._signature.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise ConfigurationError(
                    f"the tool {self.name!r} takes {name!r}, which a model cannot pass by name"
                )
            if parameter.annotation is not RunContext:
                optional = () if parameter.default is parameter.empty else (msgspec.UNSET,)
                fields.append((name, parameter.annotation, *optional))
        return msgspec.defstruct("Arguments", fields, kw_only=True, forbid_unknown_fields=True)


@overload
def tool(function: Callable[P, R], /) -> Tool[P, R]: ...
@overload
def tool(
    *, name: str | None = None, description: str | None = None
) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(
    function: Callable[P, R] | None = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
) -> Any:
    """Makes a `def` or `async def` function a tool. It stays callable.

    The schema comes from the type hints, and the descriptions from the docstring.

    Raises:
        ConfigurationError: The name is not one that a model can call.
    """
    if function is None:
        return lambda function: Tool(function, name, description)
    if not callable(function):
        raise ConfigurationError("@tool takes its description by keyword: description=...")
    return Tool(function, name, description)
