"""The methods of `Agent` that start one run."""

from __future__ import annotations

from collections.abc import Coroutine, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, Unpack, cast, overload

from astromesh_adk._agent.call import Call, RunOptions, StreamOptions, Via, check_options, new_call
from astromesh_adk._agent.callbacks import Callbacks
from astromesh_adk._agent.definition import Definition
from astromesh_adk._agent.runtime import LocalRuntime
from astromesh_adk._core.results import OutputT, RunResult
from astromesh_adk.agents._awaitable import awaitable

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    from astromesh_adk._run.stream_async import AsyncRunStream
    from astromesh_adk._run.stream_sync import RunStream

    T = TypeVar("T", default=Any)  # a call's own output_type


class RunMethods(Definition, Generic[OutputT]):
    """Runs and streams an agent, and answers its pending calls."""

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
    @awaitable
    def run(
        self,
        query: str,
        session_id: str | None = None,
        context: Mapping[str, Any] | None = None,
        callbacks: Callbacks | Sequence[Callbacks] | None = None,
        runtime: LocalRuntime | None = None,
        *,
        output_type: type[Any] | None = None,
        **options: Any,
    ) -> Coroutine[Any, Any, RunResult[Any]]:
        """Runs the agent where `bind`, `remote` or `connect` points now, or else locally.

        Args:
            query: What to ask.
            session_id: An earlier result's, to continue that conversation. By default a new one.
            context: Variables for a node's prompt, and `ctx.context` for tools and handlers.
            callbacks: As in `RunOptions`. PyPI's package takes this and `runtime` by position.
            runtime: As in `RunOptions`.
            output_type: A dataclass, attrs class, TypedDict or pydantic model for `result.output`.
            **options: The keywords of `RunOptions`, such as `timeout`.

        Raises:
            ConfigurationError: An argument or the definition is not valid. Nothing was sent.
            AgentNotFoundError: The node has no deployed agent of this name.
            RemoteUnavailableError: The node could not be reached. Nothing was sent.
            ConnectionLostError: The connection failed, and the run may have happened.
            RemoteTimeoutError: The timeout passed, or the agent's own limit did.
            RemoteError: The node answered with any other error.
            ModelError: The agent ran out of iterations, or a local run's model failed.
            OutputError: The output does not fit `output_type`.
        """
        from astromesh_adk._run.execute_async import execute

        options.update(callbacks=callbacks, runtime=runtime)
        return execute(
            new_call(
                self,
                query,
                session_id=session_id,
                context=context,
                output_type=output_type,
                options=cast(RunOptions, options),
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
        callbacks: Callbacks | Sequence[Callbacks] | None = None,
        runtime: LocalRuntime | None = None,
        *,
        output_type: type[Any] | None = None,
        **options: Any,
    ) -> RunResult[Any]:
        """The blocking form of `run`. It runs no event loop."""
        from astromesh_adk._run.execute_sync import execute

        options.update(callbacks=callbacks, runtime=runtime)
        return execute(
            new_call(
                self,
                query,
                session_id=session_id,
                context=context,
                output_type=output_type,
                options=cast(RunOptions, options),
            )
        )

    @overload
    def stream(
        self,
        query: str,
        session_id: str | None = None,
        context: Mapping[str, Any] | None = None,
        *,
        output_type: None = None,
        **options: Unpack[StreamOptions],
    ) -> AsyncRunStream[OutputT]: ...
    @overload
    def stream(
        self,
        query: str,
        session_id: str | None = None,
        context: Mapping[str, Any] | None = None,
        *,
        output_type: type[T],
        **options: Unpack[StreamOptions],
    ) -> AsyncRunStream[T]: ...
    def stream(
        self,
        query: str,
        session_id: str | None = None,
        context: Mapping[str, Any] | None = None,
        *,
        output_type: type[Any] | None = None,
        **options: Unpack[StreamOptions],
    ) -> AsyncRunStream[Any]:
        """Runs the agent as `run` does, and returns a stream of its events.

        The stream yields `token` and `step` events as they happen, and then one `done`. It takes
        the arguments of `run`, and the keywords of `StreamOptions`.

        Raises:
            ConfigurationError: An argument is not valid. The other errors of `run` come from
                reading the stream.
        """
        from astromesh_adk._run.stream_async import AsyncRunStream

        return AsyncRunStream(
            _stream_call(self, query, session_id, context, output_type, **options)
        )

    @overload
    def stream_sync(
        self,
        query: str,
        session_id: str | None = None,
        context: Mapping[str, Any] | None = None,
        *,
        output_type: None = None,
        **options: Unpack[StreamOptions],
    ) -> RunStream[OutputT]: ...
    @overload
    def stream_sync(
        self,
        query: str,
        session_id: str | None = None,
        context: Mapping[str, Any] | None = None,
        *,
        output_type: type[T],
        **options: Unpack[StreamOptions],
    ) -> RunStream[T]: ...
    def stream_sync(
        self,
        query: str,
        session_id: str | None = None,
        context: Mapping[str, Any] | None = None,
        *,
        output_type: type[Any] | None = None,
        **options: Unpack[StreamOptions],
    ) -> RunStream[Any]:
        """The blocking form of `stream`. It runs no event loop."""
        from astromesh_adk._run.stream_sync import RunStream

        return RunStream(_stream_call(self, query, session_id, context, output_type, **options))

    @overload
    def confirm(
        self,
        result: RunResult[Any],
        context: Mapping[str, Any] | None = None,
        *,
        output_type: None = None,
        **options: Unpack[RunOptions],
    ) -> Coroutine[Any, Any, RunResult[OutputT]]: ...
    @overload
    def confirm(
        self,
        result: RunResult[Any],
        context: Mapping[str, Any] | None = None,
        *,
        output_type: type[T],
        **options: Unpack[RunOptions],
    ) -> Coroutine[Any, Any, RunResult[T]]: ...
    @awaitable
    def confirm(
        self,
        result: RunResult[Any],
        context: Mapping[str, Any] | None = None,
        *,
        output_type: type[Any] | None = None,
        **options: Unpack[RunOptions],
    ) -> Coroutine[Any, Any, RunResult[Any]]:
        """Approves `result.pending`, and returns the agent's next reply.

        A Python tool runs here, once, with the arguments that were shown and the context of the
        run that asked. At a node's own gate, the model has to repeat the call, so that agent
        needs conversational memory.

        Args:
            context: For the agent's next turn. It never replaces a Python tool's.
            output_type: The type of the reply's `output`, by default the agent's own.

        Raises:
            ConfigurationError: The call is not pending, or no person is asking. Nothing ran.
            ADKError: As `run`. If the tool has run, `error.result` holds its step.
        """
        from astromesh_adk._approvals.decisions import decision_call
        from astromesh_adk._run.execute_async import execute

        return execute(decision_call(self, result, True, context, options, output_type))

    @overload
    def confirm_sync(
        self,
        result: RunResult[Any],
        context: Mapping[str, Any] | None = None,
        *,
        output_type: None = None,
        **options: Unpack[RunOptions],
    ) -> RunResult[OutputT]: ...
    @overload
    def confirm_sync(
        self,
        result: RunResult[Any],
        context: Mapping[str, Any] | None = None,
        *,
        output_type: type[T],
        **options: Unpack[RunOptions],
    ) -> RunResult[T]: ...
    def confirm_sync(
        self,
        result: RunResult[Any],
        context: Mapping[str, Any] | None = None,
        *,
        output_type: type[Any] | None = None,
        **options: Unpack[RunOptions],
    ) -> RunResult[Any]:
        """The blocking form of `confirm`."""
        from astromesh_adk._approvals.decisions import decision_call
        from astromesh_adk._run.execute_sync import execute

        return execute(decision_call(self, result, True, context, options, output_type))

    @overload
    def reject(
        self,
        result: RunResult[Any],
        context: Mapping[str, Any] | None = None,
        *,
        output_type: None = None,
        **options: Unpack[RunOptions],
    ) -> Coroutine[Any, Any, RunResult[OutputT]]: ...
    @overload
    def reject(
        self,
        result: RunResult[Any],
        context: Mapping[str, Any] | None = None,
        *,
        output_type: type[T],
        **options: Unpack[RunOptions],
    ) -> Coroutine[Any, Any, RunResult[T]]: ...
    @awaitable
    def reject(
        self,
        result: RunResult[Any],
        context: Mapping[str, Any] | None = None,
        *,
        output_type: type[Any] | None = None,
        **options: Unpack[RunOptions],
    ) -> Coroutine[Any, Any, RunResult[Any]]:
        """Withdraws `result.pending`, tells the agent so, and returns its next reply.

        Raises:
            ADKError: As `confirm`.
        """
        from astromesh_adk._approvals.decisions import decision_call
        from astromesh_adk._run.execute_async import execute

        return execute(decision_call(self, result, False, context, options, output_type))

    @overload
    def reject_sync(
        self,
        result: RunResult[Any],
        context: Mapping[str, Any] | None = None,
        *,
        output_type: None = None,
        **options: Unpack[RunOptions],
    ) -> RunResult[OutputT]: ...
    @overload
    def reject_sync(
        self,
        result: RunResult[Any],
        context: Mapping[str, Any] | None = None,
        *,
        output_type: type[T],
        **options: Unpack[RunOptions],
    ) -> RunResult[T]: ...
    def reject_sync(
        self,
        result: RunResult[Any],
        context: Mapping[str, Any] | None = None,
        *,
        output_type: type[Any] | None = None,
        **options: Unpack[RunOptions],
    ) -> RunResult[Any]:
        """The blocking form of `reject`."""
        from astromesh_adk._approvals.decisions import decision_call
        from astromesh_adk._run.execute_sync import execute

        return execute(decision_call(self, result, False, context, options, output_type))


def _stream_call(
    agent: Definition,
    query: str,
    session_id: str | None,
    context: Mapping[str, Any] | None,
    output_type: type[Any] | None,
    /,
    *,
    via: Via = "auto",
    tool_results: bool = False,
    stream_steps: bool = True,
    **options: Unpack[RunOptions],
) -> Call:
    check_options(options, StreamOptions, "session_id", "context", "output_type")
    return new_call(
        agent,
        query,
        session_id=session_id,
        context=context,
        output_type=output_type,
        via=via,
        tool_results=tool_results,
        stream_steps=stream_steps,
        options=options,
    )
