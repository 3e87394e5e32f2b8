# Generated from model_async.py by scripts/make_sync.py. Do not edit.
"""A local run's requests to its model, and to the fallback if that fails."""

from collections.abc import Callable, Sequence
from typing import Any

from astromesh_adk._agent.call import Call
from astromesh_adk._agent.runtime import LocalRuntime
from astromesh_adk._concurrency.tasks_threads import within
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._guardrails.filters import shown_result
from astromesh_adk._local.chat import ChatMessage, chat_operation
from astromesh_adk._local.prices_sync import load_prices
from astromesh_adk._local.providers import Model, models_of
from astromesh_adk._local.recorder import RunRecorder
from astromesh_adk._local.reply import Reply
from astromesh_adk._local.request_sync import ChatRequest
from astromesh_adk._local.silence import SilenceLimit
from astromesh_adk._observer.observer_sync import Observer
from astromesh_adk._tools.tool import Tool
from astromesh_adk.exceptions import (
    ConfigurationError,
    ModelError,
    RemoteError,
    RemoteTimeoutError,
)
from astromesh_node_api.types import Operation


class ModelCaller:
    """Asks an agent's model. Once the fallback has taken over, it serves the rest of the run."""

    def __init__(
        self,
        runtime: LocalRuntime,
        call: Call,
        deadline: Deadline,
        recorder: RunRecorder,
        observer: Observer,
    ) -> None:
        self._runtime = runtime
        self._agent = call.agent
        self._deadline = deadline
        self._recorder = recorder
        self._observer = observer
        self._models: list[Model] = []  # read on first use: a handler may need none

    def ask(
        self,
        messages: list[ChatMessage],
        tools: Sequence[Tool[..., Any]],
        output_schema: dict[str, Any] | None,
        on_text: Callable[[str], None] | None,
    ) -> Reply:
        """Returns a whole reply, or raises `ModelError`. With `on_text`, it is streamed there."""
        self._models = self._models or models_of(self._agent)
        failures: list[str] = []
        while True:
            model, *fallback = self._models
            try:
                endpoint = model.connection(self._runtime.options)
            except ConfigurationError as error:
                if failures:
                    raise ModelError(f"{failures[0]} Its fallback {error}") from None
                raise
            load_prices([model])
            operation = chat_operation(model, messages, tools, output_schema, bool(on_text))
            silence = SilenceLimit(model, bool(fallback), self._deadline)
            request = ChatRequest(model, endpoint, silence, on_text, may_retry=not fallback)
            try:
                return self._send(request, operation, silence)
            except RemoteError as error:
                if isinstance(error, RemoteTimeoutError) and error.status is None:
                    raise  # the run's own deadline
                failures.append(model.failure(error))
                if not fallback or request.output_began:
                    raise ModelError(
                        " Then ".join(failures),
                        status=error.status,
                        detail=error.detail,
                        retry_after=error.retry_after,
                    ) from error
            self._models = fallback

    def _send(
        self, request: ChatRequest, operation: Operation[Any], silence: SilenceLimit
    ) -> Reply:
        model = request.reply.model
        with self._recorder.span("llm.complete", model=model.name, provider=model.provider) as span:
            try:
                with within(silence):
                    request.send(operation, self._deadline)
            finally:
                span.update(self._recorder.charge(request.reply))  # a broken one is paid for too
            (reply := request.reply).finish()
        self._recorder.accept(reply)
        if self._observer.callbacks:
            calls = [{"id": c.id, "name": c.name, "arguments": c.arguments} for c in reply.calls]
            sent = operation.body["messages"]
            text = shown_result(self._agent.guardrails, reply.text)
            self._observer.model_replied(span, sent, text, calls)
        return reply
