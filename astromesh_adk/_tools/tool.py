"""The Python functions and objects that an agent's model can call."""

from __future__ import annotations

import functools
import inspect
import re
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, Literal, TypedDict, Unpack, overload

from astromesh_adk._core.checks import check_timeout, require_positive
from astromesh_adk._core.lacking import refuse_options
from astromesh_adk.exceptions import ConfigurationError

if TYPE_CHECKING:
    from typing_extensions import ParamSpec, TypeVar

    from astromesh_adk._tools.arguments import Arguments

    P = ParamSpec("P", default=...)
    R = TypeVar("R", default=Any)
else:
    from typing import ParamSpec, TypeVar

    P, R = ParamSpec("P"), TypeVar("R")  # defaults need Python 3.13

_NAME = re.compile(r"[\w-]{1,64}", re.ASCII)  # the chat API's rule


class ToolOptions(TypedDict, total=False):
    """The keywords of `@tool`, which are also a `Tool` subclass's attributes.

    Attributes:
        requires_approval: A call waits in `result.pending` until `Agent.confirm` runs it.
        mode: With "propose", a call is never run, and is only listed in `result.proposals`.
        timeout: The seconds after which the model is told that the call did not finish.
        max_result_tokens: Cuts what the model reads of a result, at four characters a token.
    """

    requires_approval: bool
    mode: Literal["execute", "propose"]
    timeout: float | None
    max_result_tokens: int | None


class _SchemaByDefault:
    """A function's `parameters` is its schema. A subclass replaces it, usually with a method."""

    def __get__(self, tool: Any, owner: type | None = None) -> Any:
        return self if tool is None else tool.parameters_schema


class Tool(Generic[P, R]):
    """Something that a model can call: a name, a description and a JSON Schema.

    `@tool` makes one from a function, and calling that tool calls the function. A subclass sets
    `name` and `description`, and defines `parameters()` and `execute(args, ctx)`.

    Raises:
        ConfigurationError: The name is not one that a model can call, or an option is not valid.
    """

    name: str = ""
    function: Callable[P, R] | None = None
    requires_approval: bool = False
    mode: Literal["execute", "propose"] = "execute"
    timeout: float | None = None
    max_result_tokens: int | None = None

    def __init__(
        self,
        function: Callable[P, R] | None = None,
        name: str | None = None,
        description: str | None = None,
        **options: Unpack[ToolOptions],
    ) -> None:
        refuse_options("A tool", options, ToolOptions.__annotations__)
        if function is not None:
            self._adopt(function)
        given = {"name": name, "description": description, **options}
        vars(self).update({key: value for key, value in given.items() if value is not None})
        if function is not None:
            check_tool(self)

    def execute(self, args: dict[str, Any], ctx: Any = None) -> Any:
        """Override this, as `def` or `async def`, to do a subclass's work.

        `args` has been checked against `parameters()`, and `ctx` is the `RunContext`.
        """
        raise NotImplementedError

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if self.function is None:
            raise TypeError(f"{self!r} is not made from a function: call its execute(args)")
        return self.function(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Tool[..., R]:
        """Binds a tool that was defined as a method, a class method or a static method."""
        function: Any = self.function
        if not (inspect.isfunction(function) or isinstance(function, classmethod | staticmethod)):
            return self
        if (method := function.__get__(instance, owner)) is function:
            return self
        bound: Tool[..., R] = Tool(**self._settings())
        vars(bound).update(function=method, __wrapped__=method, __doc__=self.__doc__)
        return bound

    def __repr__(self) -> str:
        return f"Tool({self.name!r})"

    def __getstate__(self) -> dict[str, Any]:
        if self.function is None:
            return {key: value for key, value in vars(self).items() if key != "_arguments"}
        from astromesh_adk._tools.references import to_reference

        return {"function": to_reference(self.function, "function"), **self._settings()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        from astromesh_adk._tools.references import from_reference

        if function := from_reference(state.pop("function", None)):
            self._adopt(function)
        vars(self).update(state)

    if TYPE_CHECKING:  # a subclass assigns text to it
        description: str
    else:

        @functools.cached_property
        def description(self) -> str:
            """What the model is told about the tool. By default it comes from the docstring."""
            from astromesh_adk._tools.docstrings import read_docstring

            if sys.flags.optimize >= 2:
                raise ConfigurationError(
                    f"python -OO drops docstrings, so the tool {self.name!r} needs a description="
                )
            return read_docstring(self.__doc__).description

    @property
    def parameters_schema(self) -> dict[str, Any]:
        """The JSON Schema of the arguments.

        Raises:
            ConfigurationError: A parameter has no schema, or cannot be passed by name.
        """
        return self._arguments.schema

    if TYPE_CHECKING:
        parameters: Any
    else:
        parameters = _SchemaByDefault()

    @functools.cached_property
    def _arguments(self) -> Arguments:
        # On first use: a hint may name a class that is defined later, and msgspec is slow to load.
        from astromesh_adk._tools.arguments import Arguments

        if self.function is not None:
            return Arguments.of_function(self.name, self.function, self.__doc__ or "")
        schema = self.parameters() if callable(self.parameters) else self.parameters
        return Arguments.of_schema(self.name, schema, self.execute)

    def _adopt(self, function: Callable[P, R]) -> None:
        functools.update_wrapper(self, function, updated=())
        self.function = function
        inner: Any = function
        while isinstance(inner, functools.partial):
            inner = inner.func
        self.name = getattr(inner, "__name__", "")
        self.__doc__ = inspect.getdoc(inner)
        # A partial, a class method or a decorator around a tool must not shed its approval.
        while inner is not None and not isinstance(inner, Tool):
            links = (getattr(inner, link, None) for link in ("__func__", "func", "__wrapped__"))
            inner = next(filter(_is_function, links), None)
        if inner is not None:
            vars(self).update(inner._settings())

    def _settings(self) -> dict[str, Any]:
        names = "name", "description", *ToolOptions.__annotations__
        return {name: vars(self)[name] for name in names if name in vars(self)}


def _is_function(value: object) -> bool:
    return inspect.isroutine(value) or isinstance(value, Tool | functools.partial)


def is_withheld(tool: Tool[..., Any]) -> bool:
    """Whether a model's call becomes a proposal, in place of being run."""
    return tool.requires_approval or tool.mode == "propose"


def check_tool(tool: Tool[..., Any]) -> None:
    if not isinstance(tool.name, str) or not _NAME.fullmatch(tool.name):
        raise ConfigurationError(
            f"{tool.name!r} cannot name a tool: pass a name= of 1 to 64 ASCII letters, "
            "digits, _ and -"
        )
    if tool.function is None:
        for method in ("parameters", "execute"):
            if getattr(type(tool), method) is getattr(Tool, method) and method not in vars(tool):
                raise ConfigurationError(f"The Tool subclass {tool.name!r} must define {method}()")
    if tool.mode not in ("execute", "propose"):
        raise ConfigurationError(f"mode must be 'execute' or 'propose', not {tool.mode!r}")
    if type(tool.requires_approval) is not bool:
        raise ConfigurationError("requires_approval must be True or False")
    if tool.requires_approval and tool.mode == "propose":
        raise ConfigurationError(
            f"The tool {tool.name!r} has mode='propose', so it never runs and cannot be approved: "
            "keep either that or requires_approval"
        )
    check_timeout(tool.timeout)
    if tool.max_result_tokens is not None:
        require_positive(tool.max_result_tokens, "max_result_tokens")


@overload
def tool(
    function: Callable[P, R],
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    **options: Unpack[ToolOptions],
) -> Tool[P, R]: ...
@overload
def tool(
    text: str | None = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    **options: Unpack[ToolOptions],
) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    **options: Unpack[ToolOptions],
) -> Any:
    """Makes a `def` or `async def` function a tool. It stays callable.

    The schema comes from the type hints, and the descriptions from the docstring.
    `@tool("text")` is short for `@tool(description="text")`.

    Raises:
        ConfigurationError: The name is not one that a model can call, or an option is not valid.
    """
    if function is None or isinstance(function, str):
        return functools.partial(Tool, name=name, description=function or description, **options)
    return Tool(function, name, description, **options)
