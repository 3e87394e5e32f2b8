"""`Agent`: the one class from which both modes start.

Each method checks its arguments and chooses its target at once, then hands over to the code of its
mode. That is imported on first use, so that defining agents loads no network library.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    Callable,
    Coroutine,
    Generator,
    Iterable,
    Mapping,
    Sequence,
)
from typing import TYPE_CHECKING, Any, Generic, Unpack, cast, overload

from astromesh_adk._agent.call import RunOptions, Via, new_call
from astromesh_adk._agent.definition import (
    AgentOptions,
    AgentTool,
    Definition,
    check_prompt_survived,
)
from astromesh_adk._agent.targets import require_endpoint
from astromesh_adk._batch.rules import BatchItem, BatchOptions, new_batch
from astromesh_adk._core.checks import check_timeout
from astromesh_adk._core.deadline import DEFAULT_TIMEOUT
from astromesh_adk._core.endpoint import ApiKey, ConnectionOptions, node_endpoint
from astromesh_adk._core.results import OutputT, RunResult
from astromesh_adk._tools.context import RunContext
from astromesh_adk.exceptions import ADKError, ConfigurationError

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    from astromesh_adk._run.stream_async import AsyncRunStream
    from astromesh_adk._run.stream_sync import RunStream
    from astromesh_node_api.models import AgentStatus

    F = TypeVar("F", bound=Callable[..., Any])
    T = TypeVar("T", default=Any)  # a call's own output_type


def _awaitable(method: F) -> F:
    """Marks a method that returns a coroutine, for `async_to_sync` and `create_autospec`."""
    if sys.version_info >= (3, 12):
        return inspect.markcoroutinefunction(method)
    import asyncio

    vars(method)["_is_coroutine"] = vars(asyncio.coroutines)["_is_coroutine"]
    return method


class Agent(Definition, Generic[OutputT]):
    """An agent: a handle for the one of that name on a node, and a definition to run or deploy.

    A subclass sets these as class attributes, has its docstring as the system prompt, and may
    override `handle`.

    Args:
        name: The agent's name on the node. Nothing else is needed to run it there.
        model: "provider/model", for local runs and for `deploy`.
        output_type: The type of `result.output`, unless a call names another.
        options: `description`, `system_prompt`, `tools`, `max_iterations`, `memory`,
            `guardrails`, `fallback_model` and `model_config`; and, for a node only, `pattern`
            and `routing`.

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

    @overload
    def run(
        self,
        query: str,
        session_id: str | None = None,
        context: Mapping[str, Any] | None = None,
        *,
        output_type: None = None,
        **options: Unpack[RunOptions],
    ) -> Coroutine[Any, Any, RunResult[OutputT]]: ...
    @overload
    def run(
        self,
        query: str,
        session_id: str | None = None,
        context: Mapping[str, Any] | None = None,
        *,
        output_type: type[T],
        **options: Unpack[RunOptions],
    ) -> Coroutine[Any, Any, RunResult[T]]: ...
    @_awaitable
    def run(
        self,
        query: str,
        session_id: str | None = None,
        context: Mapping[str, Any] | None = None,
        *,
        output_type: type[Any] | None = None,
        **options: Unpack[RunOptions],
    ) -> Coroutine[Any, Any, RunResult[Any]]:
        """Runs the agent where `bind`, `remote` or `connect` points now, or else locally.

        Args:
            query: What to ask.
            session_id: An earlier result's, to continue that conversation. By default a new one.
            context: Variables for the node's prompt, or for a local handler's `ctx.context`.
            output_type: A dataclass, attrs class, TypedDict or pydantic model for `result.output`.
            options: `runtime`, `timeout` (600 s by default) and `origin`.

        Raises:
            ConfigurationError: An argument or the definition is not valid. Nothing was sent.
            AgentNotFoundError: The node has no deployed agent of this name.
            RemoteUnavailableError: The node could not be reached. Nothing was sent.
            ConnectionLostError: The connection failed, and the run may have happened.
            RemoteTimeoutError: The timeout passed, or the agent's own limit did.
            RemoteError: The node answered with any other error.
            ModelError: A local run's model failed, or reached `max_iterations`.
            OutputError: The output does not fit `output_type`.
        """
        from astromesh_adk._run.execute_async import execute

        return execute(
            new_call(
                self,
                query,
                session_id=session_id,
                context=context,
                output_type=output_type,
                options=options,
            )
        )

    @overload
    def run_sync(
        self,
        query: str,
        session_id: str | None = None,
        context: Mapping[str, Any] | None = None,
        *,
        output_type: None = None,
        **options: Unpack[RunOptions],
    ) -> RunResult[OutputT]: ...
    @overload
    def run_sync(
        self,
        query: str,
        session_id: str | None = None,
        context: Mapping[str, Any] | None = None,
        *,
        output_type: type[T],
        **options: Unpack[RunOptions],
    ) -> RunResult[T]: ...
    def run_sync(
        self,
        query: str,
        session_id: str | None = None,
        context: Mapping[str, Any] | None = None,
        *,
        output_type: type[Any] | None = None,
        **options: Unpack[RunOptions],
    ) -> RunResult[Any]:
        """The blocking form of `run`. It runs no event loop."""
        from astromesh_adk._run.execute_sync import execute

        return execute(
            new_call(
                self,
                query,
                session_id=session_id,
                context=context,
                output_type=output_type,
                options=options,
            )
        )

    def stream(
        self,
        query: str,
        session_id: str | None = None,
        context: Mapping[str, Any] | None = None,
        *,
        via: Via = "auto",
        tool_results: bool = False,
        stream_steps: bool = True,
        output_type: type[T] | None = None,
        **options: Unpack[RunOptions],
    ) -> AsyncRunStream[T]:
        """Runs the agent as `run` does, and returns a stream of its events.

        The stream yields `token` and `step` events as they happen, and then one `done`.

        Args:
            via: How to reach a node. "auto" takes the WebSocket, unless that would lose
                something: `context`, `connections` or the agent's chain. Over "http", the events
                come when the run has finished, and the result has its trace.
            tool_results: Also yield a `tool_result` event when each tool call ends.
            stream_steps: If False, yield no `step` events.

        Raises:
            ConfigurationError: At once, as `run`. The other errors come from reading the stream.
        """
        from astromesh_adk._run.stream_async import AsyncRunStream

        call = new_call(
            self,
            query,
            session_id=session_id,
            context=context,
            output_type=output_type,
            via=via,
            tool_results=tool_results,
            stream_steps=stream_steps,
            options=options,
        )
        return AsyncRunStream(call)

    def stream_sync(
        self,
        query: str,
        session_id: str | None = None,
        context: Mapping[str, Any] | None = None,
        *,
        via: Via = "auto",
        tool_results: bool = False,
        stream_steps: bool = True,
        output_type: type[T] | None = None,
        **options: Unpack[RunOptions],
    ) -> RunStream[T]:
        """The blocking form of `stream`. It runs no event loop."""
        from astromesh_adk._run.stream_sync import RunStream

        call = new_call(
            self,
            query,
            session_id=session_id,
            context=context,
            output_type=output_type,
            via=via,
            tool_results=tool_results,
            stream_steps=stream_steps,
            options=options,
        )
        return RunStream(call)

    @overload
    def run_many(
        self,
        queries: Iterable[BatchItem] | AsyncIterable[BatchItem],
        concurrency: int = 16,
        progress: bool = False,
        *,
        output_type: None = None,
        **options: Unpack[BatchOptions],
    ) -> Coroutine[Any, Any, list[RunResult[OutputT] | ADKError]]: ...
    @overload
    def run_many(
        self,
        queries: Iterable[BatchItem] | AsyncIterable[BatchItem],
        concurrency: int = 16,
        progress: bool = False,
        *,
        output_type: type[T],
        **options: Unpack[BatchOptions],
    ) -> Coroutine[Any, Any, list[RunResult[T] | ADKError]]: ...
    @_awaitable
    def run_many(
        self,
        queries: Iterable[BatchItem] | AsyncIterable[BatchItem],
        concurrency: int = 16,
        progress: bool = False,
        *,
        output_type: type[Any] | None = None,
        **options: Unpack[BatchOptions],
    ) -> Coroutine[Any, Any, list[RunResult[Any] | ADKError]]:
        """Runs each query, and returns the outcomes in the same order.

        A failed item is its `ADKError`, in its place. If the batch is interrupted, the exception's
        `outcomes` is a dict of those that had ended, by index.

        Args:
            queries: Texts, or dicts with the keys of `Query`.
            concurrency: How many run at once.
            progress: Show a bar, which needs the `progress` extra.
            output_type: As on `run`.
            options: `checkpoint`, `resend`, `rate`, `max_cost` and `max_tokens`; and, for each
                item, `context` and the options of `run`.

        Raises:
            ConfigurationError: An argument other than an item is not valid, or the checkpoint is
                in use or belongs to another agent.
            ADKError: The checkpoint could no longer be written.
        """
        from astromesh_adk._batch.runner_async import run_all

        batch = new_batch(self, queries, concurrency, progress, output_type, options)
        return run_all(batch, queries)

    @overload
    def run_many_sync(
        self,
        queries: Iterable[BatchItem],
        concurrency: int = 16,
        progress: bool = False,
        *,
        output_type: None = None,
        **options: Unpack[BatchOptions],
    ) -> list[RunResult[OutputT] | ADKError]: ...
    @overload
    def run_many_sync(
        self,
        queries: Iterable[BatchItem],
        concurrency: int = 16,
        progress: bool = False,
        *,
        output_type: type[T],
        **options: Unpack[BatchOptions],
    ) -> list[RunResult[T] | ADKError]: ...
    def run_many_sync(
        self,
        queries: Iterable[BatchItem],
        concurrency: int = 16,
        progress: bool = False,
        *,
        output_type: type[Any] | None = None,
        **options: Unpack[BatchOptions],
    ) -> list[RunResult[Any] | ADKError]:
        """The blocking form of `run_many`. The items run on threads."""
        from astromesh_adk._batch.runner_sync import run_all

        batch = new_batch(self, queries, concurrency, progress, output_type, options)
        return run_all(batch, queries)

    @overload
    def iter_many(
        self,
        queries: Iterable[BatchItem] | AsyncIterable[BatchItem],
        concurrency: int = 16,
        progress: bool = False,
        *,
        output_type: None = None,
        **options: Unpack[BatchOptions],
    ) -> AsyncGenerator[tuple[int, RunResult[OutputT] | ADKError], None]: ...
    @overload
    def iter_many(
        self,
        queries: Iterable[BatchItem] | AsyncIterable[BatchItem],
        concurrency: int = 16,
        progress: bool = False,
        *,
        output_type: type[T],
        **options: Unpack[BatchOptions],
    ) -> AsyncGenerator[tuple[int, RunResult[T] | ADKError], None]: ...
    def iter_many(
        self,
        queries: Iterable[BatchItem] | AsyncIterable[BatchItem],
        concurrency: int = 16,
        progress: bool = False,
        *,
        output_type: type[Any] | None = None,
        **options: Unpack[BatchOptions],
    ) -> AsyncGenerator[tuple[int, RunResult[Any] | ADKError], None]:
        """As `run_many`, but reads `queries` lazily and yields `(index, outcome)` as each ends.

        Raises:
            ADKError: As `run_many`.
            Exception: What `queries` raises, after the items under way have been yielded.
        """
        from astromesh_adk._batch.runner_async import run_each

        batch = new_batch(self, queries, concurrency, progress, output_type, options)
        return run_each(batch, queries)

    @overload
    def iter_many_sync(
        self,
        queries: Iterable[BatchItem],
        concurrency: int = 16,
        progress: bool = False,
        *,
        output_type: None = None,
        **options: Unpack[BatchOptions],
    ) -> Generator[tuple[int, RunResult[OutputT] | ADKError], None, None]: ...
    @overload
    def iter_many_sync(
        self,
        queries: Iterable[BatchItem],
        concurrency: int = 16,
        progress: bool = False,
        *,
        output_type: type[T],
        **options: Unpack[BatchOptions],
    ) -> Generator[tuple[int, RunResult[T] | ADKError], None, None]: ...
    def iter_many_sync(
        self,
        queries: Iterable[BatchItem],
        concurrency: int = 16,
        progress: bool = False,
        *,
        output_type: type[Any] | None = None,
        **options: Unpack[BatchOptions],
    ) -> Generator[tuple[int, RunResult[Any] | ADKError], None, None]:
        """The blocking form of `iter_many`. The items run on threads."""
        from astromesh_adk._batch.runner_sync import run_each

        batch = new_batch(self, queries, concurrency, progress, output_type, options)
        return run_each(batch, queries)

    @_awaitable
    def confirm(
        self,
        result: RunResult[Any],
        context: Mapping[str, Any] | None = None,
        **options: Unpack[RunOptions],
    ) -> Coroutine[Any, Any, RunResult[OutputT]]:
        """Approves `result.pending`, and returns the agent's next reply.

        A Python tool runs here, once, with the arguments that were shown and the context of the
        run that asked. At a node's own gate, the model has to repeat the call, so that agent
        needs conversational memory.

        Args:
            context: For the agent's next turn. It never replaces a Python tool's.

        Raises:
            ConfigurationError: The call is not pending, or no person is asking. Nothing ran.
            ADKError: As `run`. If the tool has run, `error.result` holds its step.
        """
        from astromesh_adk._approvals.decisions import decision_call
        from astromesh_adk._run.execute_async import execute

        return execute(decision_call(self, result, True, context, options))

    def confirm_sync(
        self,
        result: RunResult[Any],
        context: Mapping[str, Any] | None = None,
        **options: Unpack[RunOptions],
    ) -> RunResult[OutputT]:
        """The blocking form of `confirm`."""
        from astromesh_adk._approvals.decisions import decision_call
        from astromesh_adk._run.execute_sync import execute

        return execute(decision_call(self, result, True, context, options))

    @_awaitable
    def reject(
        self,
        result: RunResult[Any],
        context: Mapping[str, Any] | None = None,
        **options: Unpack[RunOptions],
    ) -> Coroutine[Any, Any, RunResult[OutputT]]:
        """Withdraws `result.pending`, tells the agent so, and returns its next reply.

        Raises:
            ADKError: As `confirm`.
        """
        from astromesh_adk._approvals.decisions import decision_call
        from astromesh_adk._run.execute_async import execute

        return execute(decision_call(self, result, False, context, options))

    def reject_sync(
        self,
        result: RunResult[Any],
        context: Mapping[str, Any] | None = None,
        **options: Unpack[RunOptions],
    ) -> RunResult[OutputT]:
        """The blocking form of `reject`."""
        from astromesh_adk._approvals.decisions import decision_call
        from astromesh_adk._run.execute_sync import execute

        return execute(decision_call(self, result, False, context, options))

    def as_tool(self, name: str | None = None, description: str | None = None) -> AgentTool:
        """This agent as another's tool. Each question is a new session, with `origin="agent"`.

        Raises:
            ConfigurationError: `name` is not one that a model can call.
        """
        return AgentTool(self, name, description)

    def to_manifest(
        self,
        *,
        drop_python_tools: bool = False,
        templated: bool = False,
        unchecked: Sequence[str] = (),
    ) -> dict[str, Any]:
        """Returns the content of this agent's `*.agent.yaml`. Keys appear by variable name only.

        Args:
            drop_python_tools: Leave out the Python tools, which the node would otherwise call
                back, and accept that the handler stays here.
            templated: Let the node render the prompt with Jinja. By default it arrives as written.
            unchecked: Paths in the manifest, such as "spec.tools[0]", to leave unchecked, for a
                node that is newer than this client.

        Raises:
            ConfigurationError: There is no model, there are Python tools and no address for them,
                or a node would ignore, misread or fail on a part of the definition.
        """
        from astromesh_adk._manifests.definitions import check_definition

        return check_definition(self, drop_python_tools, templated, unchecked).content

    @_awaitable
    def deploy(
        self,
        *,
        drop_python_tools: bool = False,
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

        manifest = check_definition(self, drop_python_tools, templated, unchecked)
        return Deployer(require_endpoint(self._bound), check_timeout(timeout)).apply(manifest)

    def deploy_sync(
        self,
        *,
        drop_python_tools: bool = False,
        templated: bool = False,
        unchecked: Sequence[str] = (),
        timeout: float | None = DEFAULT_TIMEOUT,
    ) -> AgentStatus:
        """The blocking form of `deploy`."""
        from astromesh_adk._manifests.definitions import check_definition
        from astromesh_adk._manifests.deploy_sync import Deployer

        manifest = check_definition(self, drop_python_tools, templated, unchecked)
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
