"""The Python functions and objects that an agent's model can call."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, Literal, TypedDict, Unpack, overload

from astromesh_adk._core.checks import check_timeout, require_positive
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
        if unknown := options.keys() - ToolOptions.__annotations__:
            raise ConfigurationError(f"A tool has no option {', '.join(sorted(unknown))}")
        if function is not None:
            functools.update_wrapper(self, function, updated=())
            inner = getattr(function, "func", function)  # a partial's
            self.function = function
            self.name = getattr(inner, "__name__", "")
            self.__doc__ = inspect.getdoc(inner)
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
        return self.bound_to(method)

    def bound_to(self, method: Callable[..., Any]) -> Tool[..., R]:
        """Returns a tool with this one's name and options, which calls `method`."""
        options: Any = {option: getattr(self, option) for option in ToolOptions.__annotations__}
        return Tool(method, self.name, vars(self).get("description"), **options)

    def __repr__(self) -> str:
        return f"Tool({self.name!r})"

    @functools.cached_property
    def description(self) -> str:
        """What the model is told about the tool. By default it comes from the docstring."""
        from astromesh_adk._tools.docstrings import read_docstring

        return read_docstring(self.__doc__).description

    @property
    def schema(self) -> dict[str, Any]:
        """The JSON Schema of the arguments.

        Raises:
            ConfigurationError: A parameter has no schema, or cannot be passed by name.
        """
        return self._arguments.schema

    if TYPE_CHECKING:
        parameters: Any
    else:
        parameters = functools.cached_property(lambda self: self.schema)  # a subclass's is a method

    @functools.cached_property
    def _arguments(self) -> Arguments:
        # On first use: a hint may name a class that is defined later, and msgspec is slow to load.
        from astromesh_adk._tools.arguments import Arguments

        return Arguments(self.function, self.name, self.__doc__ or "")


def is_withheld(tool: Tool[..., Any]) -> bool:
    """Whether a model's call becomes a proposal, in place of being run."""
    return tool.requires_approval or tool.mode == "propose"


def check_tool(tool: Tool[..., Any]) -> None:
    if not isinstance(tool.name, str) or not _NAME.fullmatch(tool.name):
        raise ConfigurationError(
            f"{tool.name!r} cannot name a tool: pass a name= of 1 to 64 ASCII letters, "
            "digits, _ and -"
        )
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
