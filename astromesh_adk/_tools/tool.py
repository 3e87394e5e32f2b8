"""Python functions that a local agent's model can call."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, overload

from astromesh_adk._tools import docstrings
from astromesh_adk.exceptions import ConfigurationError

if TYPE_CHECKING:
    from astromesh_adk._tools.arguments import Arguments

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
        inner = getattr(function, "func", function)  # a partial's
        self._docstring = inspect.getdoc(inner) or ""
        self.name: str = name or getattr(inner, "__name__", "")
        self.description = description or docstrings.summary(self._docstring)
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

    @property
    def parameters(self) -> dict[str, Any]:
        """The JSON Schema of the arguments.

        Raises:
            ConfigurationError: A parameter has no schema, or cannot be passed by name.
        """
        return self._arguments.schema

    @functools.cached_property
    def _arguments(self) -> Arguments:
        # On first use: a hint may name a class that is defined later, and msgspec is slow to load.
        from astromesh_adk._tools.arguments import Arguments

        return Arguments(self.function, self.name, self._docstring)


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
