# Generated from observer_async.py by scripts/make_sync.py. Do not edit.
"""Watches one run, on behalf of its callbacks and of OpenTelemetry."""

import functools
import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from astromesh_adk._agent.call import Call
from astromesh_adk._agent.callbacks import Callbacks, callbacks_from
from astromesh_adk._concurrency.thread_call import ThreadCall
from astromesh_adk._concurrency.user_code_threads import call_user
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.results import RunResult
from astromesh_adk._observer.tracing import is_tracing
from astromesh_adk.exceptions import ADKError

if TYPE_CHECKING:
    from astromesh_adk._observer.spans import RunSpan

logger = logging.getLogger("astromesh_adk")


class Observer:
    """A context manager around one run.

    A local run reports its tools and model calls as they happen. At the end, the observer reads
    whatever was not reported from the result.

    Attributes:
        callbacks: Those of the call, of its agent, and of each run above it.
        result: Set this when the run has one.
        so_far: Set this to a function that returns what there is of a run that did not finish.
    """

    def __init__(self, call: Call, hand_over: Callable[[ThreadCall], None] | None = None) -> None:
        self.callbacks = _callbacks_of(call)
        self.result: RunResult | None = None
        self.so_far: Callable[[], RunResult] | None = None
        self._call = call
        self._hand_over = hand_over
        self._reported_steps: set[int] = set()
        self._span: RunSpan | None = None

    def __enter__(self) -> Self:
        if is_tracing():
            from astromesh_adk._observer.spans import RunSpan

            self._span = RunSpan(self._call)
        return self

    def __exit__(self, *exc_info: Any) -> None:
        error = exc_info[1]
        result = self.result or (self.so_far() if self.so_far else None)
        if isinstance(error, ADKError):
            error.result = error.result or result
            result = result or error.result
        try:
            if self.callbacks and result:
                self._report_rest(result)
            if self.callbacks and isinstance(error, Exception):
                self._notify("on_error", error, self._error_context(None))
        finally:
            if self._span:
                self._span.end(result, *exc_info)

    def model_replied(
        self, span: dict[str, Any], messages: list[Any], text: str, calls: list[Any]
    ) -> None:
        """`span` holds the attributes of the reply's `llm.complete` span."""
        tokens = {"input": span.get("input_tokens", 0), "output": span.get("output_tokens", 0)}
        response = {
            "content": text,
            "tool_calls": _copy(calls),
            "tokens": tokens,
            "cost": span.get("cost"),
        }
        self._notify("on_model_call", span.get("model", ""), _copy(messages), response)

    def tool_finished(self, step: dict[str, Any], value: Any) -> None:
        if self.callbacks:
            self._notify("on_tool_result", step["action"], _copy(step["action_input"]), value)
            self._report_step(step)

    def tool_failed(self, step: dict[str, Any], error: Exception) -> None:
        if self.callbacks:
            self._notify("on_error", error, self._error_context(step["action"]))
            self._report_step(step)

    def _report_step(self, step: dict[str, Any]) -> None:
        self._reported_steps.add(id(step))
        self._notify("on_step", _copy(step))

    def _report_rest(self, result: RunResult) -> None:
        if isinstance(self._call.target, Endpoint):
            from astromesh_adk._observer.node_trace import node_spans, told_messages

            for span in node_spans(result.trace):
                if span.name == "llm.complete" and span.status == "ok":
                    told = span.attributes
                    text, calls = told.get("response") or "", told.get("tool_calls", [])
                    self.model_replied(told, told_messages(span), text, calls)
        for step in result.steps:
            if id(step) not in self._reported_steps:
                self._report_step(step)

    def _notify(self, method: str, *arguments: Any) -> None:
        for callbacks in self.callbacks:
            function = getattr(callbacks, method)
            if getattr(function, "__func__", None) is getattr(Callbacks, method):
                continue
            try:
                call_user(functools.partial(function, *arguments), self._hand_over)
            except Exception:
                logger.warning("%s.%s failed", type(callbacks).__name__, method, exc_info=True)

    def _error_context(self, tool: str | None) -> dict[str, Any]:
        return {"agent": self._call.agent.name, "session_id": self._call.session_id, "tool": tool}


def _callbacks_of(call: Call | None) -> list[Callbacks]:
    """Lists each object once, however many of the runs name it."""
    found: dict[int, Callbacks] = {}
    while call:
        for callbacks in (*call.callbacks, *callbacks_from(call.agent.callbacks)):
            found[id(callbacks)] = callbacks
        call = call.parent
    return list(found.values())


def _copy(value: Any) -> Any:
    """Copies lists and dicts only: a handler can pass a tool objects that cannot be copied."""
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    return [_copy(item) for item in value] if isinstance(value, list) else value
