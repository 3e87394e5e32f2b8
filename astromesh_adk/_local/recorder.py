"""Records a local run's steps, usage and spans, in the shapes that a node returns."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

import msgspec

from astromesh_adk._agent.call import Call
from astromesh_adk._core.chunks import new_id
from astromesh_adk._core.results import RunResult
from astromesh_adk._core.usage import with_usage
from astromesh_adk._local.chat import Reply
from astromesh_adk._local.providers import Model
from astromesh_adk._observer.tracing import child_span
from astromesh_node_api.models import ModelUsage, Usage

_SUMMED = ("calls", "tokens_in", "tokens_out", "tokens_cached", "cost")


class RunRecorder:
    def __init__(self, call: Call) -> None:
        self.steps: list[dict[str, Any]] = []
        self._call = call
        self._first_model = ""
        self._trace_id = new_id()
        self._spans: list[dict[str, Any]] = []
        self._usage: dict[tuple[str, str, str], ModelUsage] = {}
        self._root = self._open_span("agent.run", {"agent": call.agent.name})

    @contextlib.contextmanager
    def span(self, name: str, **attributes: Any) -> Iterator[dict[str, Any]]:
        span = self._open_span(name, attributes)
        try:
            with child_span(name, attributes):
                yield attributes
        except BaseException:
            _close_span(span, "error")
            raise
        _close_span(span, "ok")

    def charge(self, model: Model, reply: Reply) -> dict[str, Any]:
        """Adds a reply's usage, and returns the attributes for its span."""
        usage = reply.usage
        tokens_in, tokens_out = usage.prompt_tokens or 0, usage.completion_tokens or 0
        priced = (tokens_in * model.prices.input + tokens_out * model.prices.output) / 1e6
        details = usage.prompt_tokens_details
        entry = ModelUsage(
            provider=model.provider,
            model=model.name,
            role="default",
            calls=1,
            tokens_in=tokens_in,
            tokens_out=tokens_out,
            tokens_cached=(details.cached_tokens if details else 0) or 0,
            cost=priced if usage.cost is None else usage.cost,
        )
        self._add(entry)
        return {
            "input_tokens": tokens_in,
            "output_tokens": tokens_out,
            "cost": entry.cost,
            "finish_reason": reply.finish_reason,
        }

    def answered_by(self, model: str) -> None:
        self._first_model = self._first_model or model

    def include(self, sub_run: RunResult) -> None:
        self.answered_by(sub_run.model)
        for entry in sub_run.by_model:
            self._add(msgspec.convert(entry, ModelUsage))

    def result(self, answer: str) -> RunResult:
        _close_span(self._root, "ok")
        trace = {
            "trace_id": self._trace_id,
            "agent": self._call.agent.name,
            "session_id": self._call.session_id,
            "is_sampled": True,
            "spans": list(self._spans),
        }
        entries = list(self._usage.values())
        usage = Usage(
            model=self._first_model,
            tokens_in=sum(entry.tokens_in for entry in entries),
            tokens_out=sum(entry.tokens_out for entry in entries),
            by_model=entries,
        )
        result: RunResult = RunResult(answer, list(self.steps), trace)
        result.session_id = self._call.session_id
        return with_usage(result, usage)

    def _add(self, entry: ModelUsage) -> None:
        provider, model, role = key = entry.provider, entry.model, entry.role
        total = self._usage.setdefault(key, ModelUsage(provider=provider, model=model, role=role))
        for field in _SUMMED:
            setattr(total, field, getattr(total, field) + getattr(entry, field))

    def _open_span(self, name: str, attributes: dict[str, Any]) -> dict[str, Any]:
        span: dict[str, Any] = {
            "name": name,
            "trace_id": self._trace_id,
            "span_id": new_id()[:16],
            "parent_span_id": self._spans[0]["span_id"] if self._spans else None,
            "status": "unset",
            "attributes": attributes,
            "events": [],
            "start_time": time.time(),
        }
        self._spans.append(span)
        return span


def _close_span(span: dict[str, Any], status: str) -> None:
    now = time.time()
    span.update(status=status, end_time=now, duration_ms=(now - span["start_time"]) * 1000)
