"""Records a local run's steps, usage and spans, in the shapes that a node returns."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from astromesh_adk._agent.call import Call
from astromesh_adk._core.ids import new_id
from astromesh_adk._core.results import RunResult
from astromesh_adk._core.usage import add_usage
from astromesh_adk._local.reply import Reply
from astromesh_adk._observer.tracing import child_span


class RunRecorder:
    def __init__(self, call: Call) -> None:
        self.steps: list[dict[str, Any]] = []
        self._call = call
        self._blocks: dict[str, dict[str, Any] | None] = {}
        self.trace_id = new_id()
        self._spans: list[dict[str, Any]] = []
        self._usage: RunResult = RunResult("")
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

    def charge(self, reply: Reply) -> dict[str, Any]:
        """Adds the usage of a reply, whole or not, and returns the attributes for its span."""
        if not (reply.usage or reply.finish_reason or reply.has_text):
            return {}
        tokens_in, tokens_out, cached = reply.usage.tokens if reply.usage else (0, 0, 0)
        cost = reply.cost
        entry = {
            "provider": reply.model.provider,
            "model": reply.model.name,
            "role": "default",
            "calls": 1,
            "tokens_in": tokens_in,
            "tokens_out": tokens_out,
            "tokens_cached": cached,
            "cost": cost,
        }
        tokens = {"input": tokens_in, "output": tokens_out}
        self.include(RunResult("", cost=cost, tokens=tokens, by_model=[entry]))
        return {
            "input_tokens": tokens_in,
            "output_tokens": tokens_out,
            "cached_tokens": cached,
            "cost": cost,
            "finish_reason": reply.finish_reason,
        }

    def accept(self, reply: Reply) -> None:
        """Notes a reply that was whole."""
        self._usage.model = self._usage.model or reply.model.name
        if reply.refused:
            refusal = {"direction": "output", "rule": "refusal", "reason": "the model refused"}
            self.note_block(reply.text, refusal)

    def note_block(self, answer: str, guardrail: dict[str, Any] | None) -> None:
        """Marks the result as blocked if it ends with this answer."""
        self._blocks[answer] = guardrail

    def move_block(self, answer: str, filtered: str) -> None:
        """A refusal is still one after the output rules have redacted part of it."""
        if answer in self._blocks:
            self.note_block(filtered, self._blocks[answer])

    def include(self, sub_run: RunResult) -> None:
        add_usage(self._usage, sub_run)

    def result(self, answer: str) -> RunResult:
        _close_span(self._root, "ok")
        trace = {
            "trace_id": self.trace_id,
            "agent": self._call.agent.name,
            "session_id": self._call.session_id,
            "is_sampled": True,
            "spans": list(self._spans),
        }
        result: RunResult = RunResult(answer, list(self.steps), trace)
        result.session_id = self._call.session_id
        add_usage(result, self._usage)
        if answer in self._blocks:  # and not what a handler made of it
            result.blocked, result.guardrail = True, self._blocks[answer]
        return result

    def _open_span(self, name: str, attributes: dict[str, Any]) -> dict[str, Any]:
        span: dict[str, Any] = {
            "name": name,
            "trace_id": self.trace_id,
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
