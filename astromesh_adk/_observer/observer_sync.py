# Generated from observer_async.py by scripts/make_sync.py. Do not edit.
"""Watches one run, on behalf of its callbacks and of OpenTelemetry."""

import functools
import logging
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from astromesh_adk._agent.call import Call
from astromesh_adk._agent.definition import python_tools
from astromesh_adk._concurrency.thread_call import ThreadCall
from astromesh_adk._concurrency.user_code_threads import call_user
from astromesh_adk._core.results import RunResult
from astromesh_adk._observer.audience import callbacks_of, overrides
from astromesh_adk._observer.node_trace import HELD_AT_GATE, Step, error_in, read_trace
from astromesh_adk._observer.tracing import is_tracing
from astromesh_adk._tools.proposals import NOTICE
from astromesh_adk._tools.tool import is_withheld
from astromesh_adk.exceptions import ADKError, ToolError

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
        self.callbacks = callbacks_of(call)
        self.result: RunResult | None = None
        self.so_far: Callable[[], RunResult] | None = None
        self._call = call
        self._hand_over = hand_over
        self._reported: list[str] = []
        self._span: RunSpan | None = None

    def __enter__(self) -> Self:
        if is_tracing():
            from astromesh_adk._observer.spans import RunSpan

            self._span = RunSpan(self._call)
        return self

    def __exit__(self, *exc_info: Any) -> None:
        error, result = exc_info[1], self.result
        if isinstance(error, ADKError):
            result = error.result = error.result or result or self._unfinished()
        elif error:
            result = result or self._unfinished()
        if error and self.so_far and not self.result and result and result.trace:
            result.trace["spans"][0]["status"] = "error"  # as a node marks its own root span
        try:
            # A run that was cancelled has to end at once, and nobody waits for its news.
            if self.callbacks and isinstance(error, Exception | None):
                if result:
                    self._report_rest(result)
                if error:
                    self._report_error(error, self._call.agent.name, None)
        finally:
            if self._span:
                self._span.end(result, *exc_info)

    def model_replied(
        self, span: dict[str, Any], messages: list[Any], text: str, calls: list[Any]
    ) -> None:
        """`span` holds the attributes of the reply's `llm.complete` span."""
        response = {
            "content": text,
            "tool_calls": _copy(calls),
            "tokens": {
                "input": span.get("input_tokens", 0),
                "output": span.get("output_tokens", 0),
            },
            "cost": span.get("cost"),
        }
        self._notify("on_model_call", span.get("model", ""), _copy(messages), response)

    def tool_finished(self, step: Step, value: Any) -> None:
        if self.callbacks:
            self._reported.append(step["action"])
            if value is not NOTICE:  # which stands in for a call that was only recorded
                self._report_value(step, value)
            self._notify("on_step", _copy(step))

    def tool_failed(self, step: Step, error: Exception) -> None:
        if self.callbacks:
            self._reported.append(step["action"])
            self._report_error(error, self._call.agent.name, step["action"])
            self._notify("on_step", _copy(step))

    def _unfinished(self) -> RunResult | None:
        return self.so_far() if self.so_far else None

    def _report_rest(self, result: RunResult) -> None:
        trace = read_trace(result.trace if result.metadata.get("remote") else None)
        for span in trace.all_spans():
            if span.name == "llm.complete" and span.status == "ok":
                told = span.attributes
                text, calls = told.get("response") or "", told.get("tool_calls", [])
                self.model_replied(told, span.messages, text, calls)
        agent = self._call.agent
        withheld = {name for name, tool in python_tools(agent).items() if is_withheld(tool)}
        withheld.update(proposal.tool for proposal in result.proposals)
        for below in trace.subagentes:
            for step in below.steps:
                self._report_finished(step, below.agent, withheld)
        reported = Counter(self._reported)
        for step in trace.completed(result.steps):
            if reported[step.get("action", "")]:
                reported[step["action"]] -= 1
            else:
                self._report_finished(step, agent.name, withheld)

    def _report_finished(self, step: Step, agent: str, withheld: set[str]) -> None:
        """Reports a step of which only the record is known."""
        tool, observation = step.get("action"), step.get("observation")
        if tool and tool not in withheld and observation is not None:
            if not (reason := error_in(observation)):
                self._report_value(step, observation)
            elif reason != HELD_AT_GATE:
                self._report_error(ToolError(str(reason)), agent, tool)
        self._notify("on_step", _copy(step))

    def _report_value(self, step: Step, value: Any) -> None:
        self._notify("on_tool_result", step["action"], _copy(step.get("action_input")), value)

    def _report_error(self, error: Exception, agent: str, tool: str | None) -> None:
        context = {"agent": agent, "session_id": self._call.session_id, "tool": tool}
        self._notify("on_error", error, context)

    def _notify(self, method: str, *arguments: Any) -> None:
        for callbacks in self.callbacks:
            if overrides(callbacks, method):
                function = functools.partial(getattr(callbacks, method), *arguments)
                try:
                    call_user(function, self._hand_over)
                except Exception:
                    logger.warning("%s.%s failed", type(callbacks).__name__, method, exc_info=True)


def _copy(value: Any) -> Any:
    """Copies lists and dicts only: a handler can pass a tool objects that cannot be copied."""
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    return [_copy(item) for item in value] if isinstance(value, list) else value
