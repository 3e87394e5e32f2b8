"""What an agent is, apart from where it runs."""

from __future__ import annotations

import functools
import re
import sys
import types
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from typing import Annotated, Any, TypedDict, Unpack

from astromesh_adk._agent.callbacks import Callbacks, callbacks_from
from astromesh_adk._core.checks import path_segment, require_positive
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.lacking import refuse_options
from astromesh_adk._core.results import RunResult
from astromesh_adk._tools.context import RunContext
from astromesh_adk._tools.tool import Tool, check_tool
from astromesh_adk.exceptions import ConfigurationError

# A subclass written for PyPI's astromesh-adk may set these, and must not run without them.
_FOREIGN_ATTRIBUTES = "roles", "stages", "context_window"


class AgentOptions(TypedDict, total=False):
    """The keywords of `Agent` and `@agent`, which are also a subclass's attributes."""

    description: str
    system_prompt: str
    tools: Sequence[Callable[..., Any] | AgentTool | Mapping[str, Any]] | None
    pattern: str
    max_iterations: int
    memory: str | Mapping[str, Any] | None
    guardrails: Mapping[str, Any] | None
    fallback_model: str | None
    routing: str
    model_config: Mapping[str, Any] | None
    max_tool_result_tokens: int | None
    callbacks: Callbacks | Sequence[Callbacks] | None


class Definition:
    """The base of `Agent` and `AgentTeam`: the fields and hooks that a subclass can set."""

    name: str = ""
    model: str | None = None
    description: str = ""
    system_prompt: str = ""
    tools: Sequence[Callable[..., Any] | AgentTool | Mapping[str, Any]] | None = ()
    pattern: str = "react"
    max_iterations: int = 10
    memory: str | Mapping[str, Any] | None = None
    guardrails: Mapping[str, Any] | None = None
    fallback_model: str | None = None
    routing: str = "cost_optimized"
    model_config: Mapping[str, Any] | None = None
    max_tool_result_tokens: int | None = None
    callbacks: Callbacks | Sequence[Callbacks] | None = None
    output_type: type[Any] | None = None
    _bound: Endpoint | None = None

    def __init__(
        self,
        name: str | None = None,
        model: str | None = None,
        *,
        output_type: type[Any] | None = None,
        **options: Unpack[AgentOptions],
    ) -> None:
        foreign = {name for name in _FOREIGN_ATTRIBUTES if getattr(type(self), name, None)}
        refuse_options("An agent", {*foreign, *options}, AgentOptions.__annotations__)
        given = {"name": name, "model": model, "output_type": output_type, **options}
        vars(self).update({key: value for key, value in given.items() if value is not None})
        self.name = path_segment(self.name, "an agent's name")
        require_positive(self.max_iterations, "max_iterations")
        if self.max_tool_result_tokens is not None:
            require_positive(self.max_tool_result_tokens, "max_tool_result_tokens")
        callbacks_from(self.callbacks)
        is_subclass = not type(self).__module__.startswith("astromesh_adk.")
        if is_subclass and "system_prompt" not in vars(type(self)) | vars(self):
            check_prompt_survived(self)
        if isinstance(self.tools, str | Mapping) or not isinstance(self.tools or (), Iterable):
            raise ConfigurationError("tools takes a list: write tools=[...]")
        # Per instance, so that appending to one agent's list changes no other agent.
        self.tools = [_as_tool(self._bound_if_method(entry)) for entry in self.tools or ()]

    def handle(self, ctx: RunContext) -> Any:
        """Override this, as `def` or `async def`, to decide what a local run does.

        Return text to answer with it, or None to run the tool-calling loop. What it raises
        reaches the caller.
        """

    def on_before_run(self, ctx: RunContext) -> Any:
        """Override this to act before each run, wherever it runs. An exception stops the run."""
        return _Nothing()

    def on_after_run(self, ctx: RunContext, result: RunResult[Any]) -> Any:
        """Override this to act on each finished run, before the caller gets the result."""
        return _Nothing()

    def on_tool_call(self, ctx: RunContext, tool_name: str, args: dict[str, Any]) -> Any:
        """Override this to see each tool call. An exception keeps a Python tool from running.

        The hook hears of a node's own tools only when the run has ended.
        """
        return _Nothing()

    def system_prompt_fn(self, ctx: RunContext) -> Any:
        """Override this to return the system prompt for one local run."""
        return self.system_prompt

    def __getstate__(self) -> dict[str, Any]:
        from astromesh_adk._tools.references import to_reference

        state = dict(vars(self))
        return (
            state | {"handle": to_reference(self.handle, "handle")} if "handle" in state else state
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        from astromesh_adk._tools.references import from_reference

        vars(self).update({name: from_reference(value) for name, value in state.items()})

    def _bound_if_method(self, entry: object) -> object:
        name = getattr(entry, "__name__", "")
        qualified = getattr(entry, "__qualname__", "")
        # Defined in the class's body, not a plain function that is also kept as an attribute.
        is_method = any(qualified == f"{cls.__qualname__}.{name}" for cls in type(self).__mro__)
        return getattr(self, name, entry) if is_method else entry

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"


class _Nothing:
    """What a hook returns by default, so that an `async def` one can await `super()`."""

    def __await__(self) -> Generator[None, None, None]:
        yield from ()


class AgentTool:
    """An agent that another agent can ask. `Agent.as_tool` makes one.

    Attributes:
        delegate: A team's own way to run the call that asks the agent.
        final: Whether that agent's answer ends the asking run. It is read after the call.
    """

    delegate: Callable[[Any], Any] | None = None
    final: bool = False

    def __init__(self, agent: Definition, name: str | None, description: str | None) -> None:
        self.agent = agent
        self.question = Tool(
            _question,
            name or re.sub(r"[^\w-]", "_", agent.name, flags=re.ASCII)[:64],
            description or agent.description or f"Ask the agent {agent.name}.",
        )


def _question(query: Annotated[str, "The question or task for that agent."]) -> str:
    return query


def hook_of(agent: Definition, name: str) -> Callable[..., Any] | None:
    """Returns the agent's handler or hook of that name, unless it is the default one."""
    hook = getattr(agent, name)
    return None if getattr(hook, "__func__", None) is getattr(Definition, name) else hook


def check_prompt_survived(agent: Definition) -> None:
    """Call this where a docstring was to be the prompt."""
    if sys.flags.optimize >= 2 and agent.model:
        raise ConfigurationError(
            f"python -OO drops docstrings, so the agent {agent.name!r} has lost its prompt. "
            "Give it a system_prompt, or run Python without -OO."
        )


def tools_of(agent: Definition) -> list[Tool[..., Any] | AgentTool | Mapping[str, Any]]:
    return [_as_tool(entry) for entry in agent.tools or ()]


def python_tools(agent: Definition) -> dict[str, Tool[..., Any]]:
    """Returns the agent's own Python tools by name, without its sub-agents."""
    return {entry.name: entry for entry in tools_of(agent) if isinstance(entry, Tool)}


def identity(agent: Definition) -> tuple[object, ...]:
    """Equal for one definition that is built twice, as in a view, and not for a namesake."""
    kind, handler = type(agent), agent.handle
    code = getattr(handler, "__module__", None), getattr(handler, "__qualname__", None)
    return agent.name, str(agent.system_prompt), kind.__module__, kind.__qualname__, code


def has_own_tools(agent: Definition) -> bool:
    """Whether any of its tools, or of its members' if it is a team, is Python or a sub-agent."""
    own = not all(isinstance(entry, Mapping) for entry in agent.tools or ())
    return own or any(map(has_own_tools, getattr(agent, "members", ())))


def has_handler(agent: Definition) -> bool:
    """Whether the handler is more than a docstring. A local run calls it in either case."""
    code = getattr(agent.handle, "__code__", None)
    return code is None or not _does_nothing(code)


@functools.lru_cache(maxsize=256)
def _does_nothing(code: types.CodeType) -> bool:
    """Whether it has only the instructions of an empty `def` or `async def`."""
    import dis

    idle = {"RESUME", "NOP", "POP_TOP", "RETURN_VALUE"}
    idle |= {"RETURN_GENERATOR", "CALL_INTRINSIC_1", "RERAISE"}  # an `async def` has these too
    return all(
        step.argval is None if step.opname.endswith("_CONST") else step.opname in idle
        for step in dis.get_instructions(code)
    )


def _as_tool(entry: object) -> Tool[..., Any] | AgentTool | Mapping[str, Any]:
    if isinstance(entry, Tool) and entry.function is None:
        check_tool(entry)  # a subclass's own __init__ need not call ours
    if isinstance(entry, Tool | AgentTool | Mapping):
        return entry
    if isinstance(entry, type) and issubclass(entry, Tool):
        raise ConfigurationError(f"tools takes an instance: write {entry.__name__}()")
    if isinstance(entry, Definition):
        raise ConfigurationError(f"To make the agent {entry.name!r} a tool, call its as_tool()")
    if callable(entry):
        return Tool(entry)
    raise ConfigurationError(
        f"tools takes functions, agent.as_tool() and dicts, not {type(entry).__name__}"
    )
