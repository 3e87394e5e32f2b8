"""A local run's requests to its model, and to the fallback if that fails."""

from collections.abc import Callable, Sequence
from typing import Any

from astromesh_adk._agent.call import Call
from astromesh_adk._agent.runtime import LocalRuntime
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._http.sse_async import read_events
from astromesh_adk._http.transport_async import fetch
from astromesh_adk._local.chat import ChatMessage, Completion, Reply, chat_operation
from astromesh_adk._local.providers import Model, models_of
from astromesh_adk._local.recorder import RunRecorder
from astromesh_adk._observer.observer_async import AsyncObserver
from astromesh_adk._tools.tool import Tool
from astromesh_adk.exceptions import ConfigurationError, ModelError, RemoteError
from astromesh_node_api.types import Operation


class ModelCaller:
    def __init__(
        self,
        runtime: LocalRuntime,
        call: Call,
        deadline: Deadline,
        recorder: RunRecorder,
        observer: AsyncObserver | None = None,
    ) -> None:
        self._observer = observer or AsyncObserver(call)
        self._runtime = runtime
        self._agent = call.agent
        self._deadline = deadline
        self._recorder = recorder
        self._models: list[Model] = []  # read on first use: a handler may need none

    async def ask(
        self,
        messages: list[ChatMessage],
        tools: Sequence[Tool[..., Any]],
        output_schema: dict[str, Any] | None,
        on_text: Callable[[str], None] | None,
    ) -> Reply:
        """With `on_text`, the reply is streamed to it."""
        self._models = self._models or models_of(self._agent)
        failures: list[str] = []
        while True:
            model, *fallback = self._models
            try:
                reply = Reply(model.connection(self._runtime.options))
            except ConfigurationError as error:
                if failures:
                    raise ModelError(f"{failures[0]} Its fallback {error}") from None
                raise
            operation = chat_operation(model, messages, tools, output_schema, bool(on_text))
            try:
                with self._recorder.span("llm.complete", model=model.name) as attributes:
                    await self._read(reply, operation, on_text)
                    if reply.finish_reason:  # one that was broken off is paid for too
                        attributes.update(self._recorder.charge(model, reply))
                    reply.check_whole(model)
                self._recorder.answered_by(model.name)
                return reply
            except RemoteError as error:
                failures.append(model.failure(error))
                if not fallback or (on_text and reply.text):
                    message = " Then ".join(failures)
                    raise ModelError(message, status=error.status, detail=error.detail) from error
            self._models = fallback  # for the rest of this run

    async def _read(
        self, reply: Reply, operation: Operation[Completion], on_text: Callable[[str], None] | None
    ) -> None:
        endpoint = reply.endpoint
        if on_text:
            await read_events(
                endpoint, operation, self._deadline, lambda data: on_text(reply.add_event(data))
            )
        else:
            reply.add(await fetch(endpoint, operation, self._deadline))
