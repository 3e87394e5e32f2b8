"""`Agent`: the one class from which both modes start.

Each method checks its arguments and chooses its target at once, then hands over to the code of its
mode. That is imported on first use, so that defining agents loads no network library.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Coroutine, Sequence
from typing import TYPE_CHECKING, Any, Unpack, cast

from astromesh_adk._agent.definition import AgentOptions, AgentTool, check_prompt_survived
from astromesh_adk._agent.targets import require_endpoint
from astromesh_adk._core.checks import check_timeout
from astromesh_adk._core.deadline import DEFAULT_TIMEOUT
from astromesh_adk._core.endpoint import ApiKey, ConnectionOptions, node_endpoint
from astromesh_adk._core.results import OutputT
from astromesh_adk._tools.context import RunContext
from astromesh_adk.agents._awaitable import awaitable
from astromesh_adk.agents._batching import BatchMethods
from astromesh_adk.agents._running import RunMethods
from astromesh_adk.exceptions import ConfigurationError

if TYPE_CHECKING:
    from astromesh_node_api.models import AgentStatus


class Agent(RunMethods[OutputT], BatchMethods[OutputT]):
    """An agent to run on a node, to run locally, or to deploy.

    With only a name, it stands for the agent of that name on the node. With a model, it is also a
    definition. A subclass sets the arguments as class attributes, has its docstring as the system
    prompt, and may override `handle`.

    Args:
        name: The agent's name on the node. Nothing else is needed to run it there.
        model: "provider/model", for local runs and for `deploy`.
        output_type: The type of `result.output`, unless a call names another.
        **options: The keywords of `AgentOptions`, such as `system_prompt` and `tools`.

    Raises:
        ConfigurationError: The name is empty, "." or "..", or holds "/"; or an option is unknown.
    """

    if TYPE_CHECKING:

        def __init__(
            self,
            name: str | None = None,
            model: str | None = None,
            *,
            output_type: type[OutputT] | None = None,
            **options: Unpack[AgentOptions],
        ) -> None: ...

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__doc__ and "system_prompt" not in vars(cls):
            cls.system_prompt = inspect.cleandoc(cls.__doc__)

    def bind(
        self,
        remote: str | None,
        api_key: ApiKey | None = None,
        **options: Unpack[ConnectionOptions],
    ) -> None:
        """Ties this agent to a node, ahead of `remote()` and `connect()`. `bind(None)` unties it.

        Raises:
            ConfigurationError: The URL, key or an option is not valid.
        """
        if remote is None and (api_key or options):
            raise ConfigurationError("bind() got a key or options, but no URL")
        self._bound = None if remote is None else node_endpoint(remote, api_key, **options)

    def as_tool(self, name: str | None = None, description: str | None = None) -> AgentTool:
        """Returns this agent as a tool for another agent. Each question is a new session.

        Raises:
            ConfigurationError: `name` is not one that a model can call.
        """
        return AgentTool(self, name, description)

    def to_manifest(
        self,
        *,
        drop_python_tools: bool = False,
        drop_handlers: bool = False,
        templated: bool = False,
        unchecked: Sequence[str] = (),
    ) -> dict[str, Any]:
        """Returns the content of this agent's `*.agent.yaml`. Keys appear by variable name only.

        Args:
            drop_python_tools: Leave out the Python tools, which the node would otherwise call
                back. It implies `drop_handlers`.
            drop_handlers: Accept that a node runs neither the handler, nor the `on_before_run` and
                `on_after_run` of sub-agents.
            templated: Let the node render the prompt with Jinja. By default it arrives as written.
            unchecked: Paths in the manifest, such as "spec.tools[0]", to leave unchecked, for a
                node that is newer than this client.

        Raises:
            ConfigurationError: There is no model, there are Python tools and no address for them,
                or a node would skip, misread or fail on a part of the definition.
        """
        from astromesh_adk._manifests.definitions import check_definition

        return check_definition(
            self, drop_python_tools, templated, unchecked, drop_handlers
        ).content

    @awaitable
    def deploy(
        self,
        *,
        drop_python_tools: bool = False,
        drop_handlers: bool = False,
        templated: bool = False,
        unchecked: Sequence[str] = (),
        timeout: float | None = DEFAULT_TIMEOUT,
    ) -> Coroutine[Any, Any, AgentStatus]:
        """Makes `to_manifest()` live on the node. If that fails, an earlier version keeps serving.

        Raises:
            ConfigurationError: As `to_manifest`, no node is connected, a sub-agent is not on the
                node, or agents would name each other in a ring.
            RemoteError: The node could not be reached, or could not build the agent.
        """
        from astromesh_adk._manifests.definitions import check_definition
        from astromesh_adk._manifests.deploy_async import Deployer

        manifest = check_definition(self, drop_python_tools, templated, unchecked, drop_handlers)
        return Deployer(require_endpoint(self._bound), check_timeout(timeout)).apply(manifest)

    def deploy_sync(
        self,
        *,
        drop_python_tools: bool = False,
        drop_handlers: bool = False,
        templated: bool = False,
        unchecked: Sequence[str] = (),
        timeout: float | None = DEFAULT_TIMEOUT,
    ) -> AgentStatus:
        """The blocking form of `deploy`."""
        from astromesh_adk._manifests.definitions import check_definition
        from astromesh_adk._manifests.deploy_sync import Deployer

        manifest = check_definition(self, drop_python_tools, templated, unchecked, drop_handlers)
        return Deployer(require_endpoint(self._bound), check_timeout(timeout)).apply(manifest)


def agent(
    name: str | None = None,
    model: str | None = None,
    *,
    output_type: type[OutputT] | None = None,
    **options: Unpack[AgentOptions],
) -> Callable[[Callable[[RunContext], Any]], Agent[OutputT]]:
    """Makes an `Agent` of a `def` or `async def` handler, whose docstring is the system prompt.

    The handler runs only locally. It returns text to answer, or None for the tool-calling loop.
    The arguments are those of `Agent`, and `name` defaults to the function's.

    Raises:
        ConfigurationError: As `Agent`.
    """
    if callable(name):
        raise ConfigurationError("write @agent(...) with its parentheses")

    def define(handler: Callable[[RunContext], Any]) -> Agent[OutputT]:
        if isinstance(handler, type):
            raise ConfigurationError("@agent takes a function. For a class, subclass Agent.")
        settings: AgentOptions = {"system_prompt": inspect.getdoc(handler) or "", **options}
        own_name = handler.__name__ if name is None else name
        defined = Agent(own_name, model, output_type=output_type, **settings)
        if "system_prompt" not in options:
            check_prompt_survived(defined)
        cast(Any, defined).handle = handler
        return defined

    return define
