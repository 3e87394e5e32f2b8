# Generated from observer_async.py by scripts/make_sync.py. Do not edit.
"""Watches one run, on behalf of its callbacks and of OpenTelemetry."""

import functools
import logging
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from astromesh_adk._agent.call import Call
from astromesh_adk._agent.contexts import HandOver
from astromesh_adk._concurrency.signals import raise_if_from_signal
from astromesh_adk._concurrency.tasks_threads import within
from astromesh_adk._concurrency.user_code_threads import call_user
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.partial import keep_partial_run
from astromesh_adk._core.results import RunResult
from astromesh_adk._core.traces import Step
from astromesh_adk._observer import reports
from astromesh_adk._observer.audience import audiences_of, overrides
from astromesh_adk._observer.reports import Report
from astromesh_adk._observer.tracing import is_tracing
from astromesh_adk._tools.proposals import NOTICE
from astromesh_adk.exceptions import RemoteTimeoutError

if TYPE_CHECKING:
    from astromesh_adk._observer.spans import RunSpan

logger = logging.getLogger("astromesh_adk")

_LAST_REPORTS_SECONDS = 5.0  # even after the deadline, or `on_error` could not hear of a timeout


class Observer:
    """A context manager around one run.

    A local run reports its tools and model calls as they happen. At the end, the observer reads
    whatever was not reported from the result.

    Attributes:
        callbacks: Those of the call, of its agent, and of each run above it.
        deadline: The call's own.
        result: Set this when the run has one.
        so_far: Set this to a function that returns what there is of a run that did not finish.
    """

    def __init__(self, call: Call, deadline: Deadline, hand_over: HandOver) -> None:
        self._audiences = audiences_of(call)
        self.callbacks = self._audiences[call.agent.name]
        self.result: RunResult | None = None
        self.so_far: Callable[[], RunResult] | None = None
        self._call = call
        self.deadline = deadline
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
        try:
            if error:
                result = self._unfinished(error)
            # A run that was cancelled has to end at once, and nobody waits for its reports.
            if any(self._audiences.values()) and isinstance(error, Exception | None):
                self._report_end(result, error)
        finally:
            if self._span:
                self._span.end(result, *exc_info)

    def model_replied(
        self, span: dict[str, Any], messages: list[Any], text: str, calls: list[Any]
    ) -> None:
        """`span` holds the attributes of the reply's `llm.complete` span."""
        self._send(reports.model_call(span, messages, text, calls))

    def tool_finished(self, step: Step, value: Any) -> None:
        if self.callbacks:
            self._reported.append(step["action"])
            if value is not NOTICE:  # which stands in for a call that was only recorded
                self._send(reports.tool_result(step, value))
            self._send(reports.finished_step(step))

    def tool_failed(self, step: Step, error: Exception) -> None:
        if self.callbacks:
            call, tool = self._call, step["action"]
            self._reported.append(tool)
            self._send(reports.failure(error, call.agent.name, call.session_id, tool))
            self._send(reports.finished_step(step))

    def _unfinished(self, error: BaseException) -> RunResult | None:
        """Returns what there is of the run, and leaves that on the error."""
        if self.result or not self.so_far:
            return keep_partial_run(error, self.result)
        result = keep_partial_run(error, self.so_far())
        if result and result.trace:
            result.trace["spans"][0]["status"] = "error"  # as a node marks its own root span
        return result

    def _report_end(self, result: RunResult | None, error: Exception | None) -> None:
        call, seconds = self._call, max(self.deadline.left(), _LAST_REPORTS_SECONDS)
        untold = reports.in_result(call, result, Counter(self._reported)) if result else ()
        try:
            with within(Deadline(seconds, None)):
                for agent, report in untold:
                    self._send(report, agent)
                if error:
                    self._send(reports.failure(error, call.agent.name, call.session_id))
        except RemoteTimeoutError:
            logger.warning("The callbacks of %r did not finish in time", call.agent.name)

    def _send(self, report: Report, agent: str = "") -> None:
        method, arguments = report
        for callbacks in self._audiences.get(agent, self.callbacks):
            if overrides(callbacks, method):
                function = functools.partial(getattr(callbacks, method), *arguments)
                try:
                    call_user(function, self._hand_over)
                except Exception as error:
                    raise_if_from_signal(error)
                    logger.warning("%s.%s failed", type(callbacks).__name__, method, exc_info=True)
