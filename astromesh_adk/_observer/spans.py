"""OpenTelemetry spans. This is imported only once the app has set a tracer provider."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from astromesh_adk._agent.call import Call
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.results import RunResult
from astromesh_adk._core.traces import TimedSpan, Trace, sub_traces, timed_spans
from astromesh_adk._observer.conventions import span_attributes, span_name

# Not the app's own propagator: that would also carry its baggage to the node.
_propagator = TraceContextTextMapPropagator()
_tracer = trace.get_tracer("astromesh_adk")


class RunSpan:
    """The `invoke_agent` span of one run. It is the current span until `end`."""

    def __init__(self, call: Call) -> None:
        self._attributes: dict[str, Any] = {
            "agent": call.agent.name,
            "session": call.session_id,
            "provider": "astromesh",
            "output_type": "json" if call.output_type else None,
        }
        # A team runs in this process, wherever its members do.
        if isinstance(call.target, Endpoint) and not hasattr(call.agent, "members"):
            url = urlsplit(call.target.url)
            port = url.port or (443 if url.scheme == "https" else 80)
            self._attributes.update(host=url.hostname, port=port)
        self._block = live_span("agent.run", self._attributes)
        self._span = self._block.__enter__()
        self._started = time.time()

    def end(self, result: RunResult | None, *exc_info: Any) -> None:
        try:
            if result and self._span.is_recording():
                self._describe(result)
        finally:
            self._block.__exit__(*exc_info)

    def _describe(self, result: RunResult) -> None:
        self._attributes.update(
            input_tokens=result.tokens.get("input"),
            output_tokens=result.tokens.get("output"),
            cost=result.cost,
            response_model=result.model,
            blocked_by=(result.guardrail or {}).get("rule"),
        )
        if "host" in self._attributes and result.trace:
            self._attributes["node_trace_id"] = result.trace.get("trace_id")
            self._adopt(result.trace)

    def _adopt(self, node_trace: Trace) -> None:
        """Puts the node's spans under this one, which stands in for the node's own root."""
        if not (spans := _all_spans(node_trace)):
            return
        root, now = spans[0], time.time()
        # The node's clock may be off. Move its spans no further than it takes to fit in ours.
        shift = max(self._started - root.start_time, min(0.0, now - root.end))
        adopted = {root.span_id: self._span}
        for span in spans[1:]:
            parent = adopted.get(span.parent_span_id or "", self._span)
            adopted[span.span_id] = copy = _tracer.start_span(
                span_name(span.name, span.attributes),
                trace.set_span_in_context(parent),
                _kind(span.name, span.attributes),
                span_attributes(span.name, span.attributes),
                start_time=int((span.start_time + shift) * 1e9),
            )
            if span.status == "error":
                _mark_failed(copy, "_OTHER")
            copy.end(int((span.end + shift) * 1e9))


def _all_spans(run: Trace) -> list[TimedSpan]:
    """Returns the spans of a node's run and of its sub-agents, in the order that they started."""
    spans = [span for own in (run, *sub_traces(run)) for span in timed_spans(own)]
    spans.sort(key=lambda span: span.start_time)
    calls: list[TimedSpan] = []
    for span in spans:
        if span.name == "tool.call":
            calls.append(span)
        elif span.parent_span_id is None:
            # The node does not say which call asked a sub-agent: take the last that spans it.
            around = (call.span_id for call in reversed(calls) if call.end >= span.end)
            span.parent_span_id = next(around, None)
    return spans


@contextlib.contextmanager
def live_span(
    name: str, attributes: dict[str, Any], carrier: dict[str, str] | None = None
) -> Iterator[trace.Span]:
    """Opens a span under the current one, or under the one that `carrier` names."""
    current = trace.get_current_span().get_span_context()
    with _tracer.start_as_current_span(
        span_name(name, attributes),
        _propagator.extract(carrier) if carrier else None,
        _kind(name, attributes),
        span_attributes(name, attributes),
        [trace.Link(current)] if carrier and current.is_valid else None,
        # An exception's message can quote an answer or an argument.
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        try:
            yield span
        except Exception as error:
            _mark_failed(span, type(error).__qualname__)
            raise
        except BaseException:
            span.set_attribute("astromesh.cancelled", True)
            raise
        finally:
            span.set_attributes(span_attributes(name, attributes))


def carrier() -> dict[str, str]:
    headers: dict[str, str] = {}
    _propagator.inject(headers)
    return headers


def _kind(name: str, attributes: dict[str, Any]) -> trace.SpanKind:
    is_request = name == "llm.complete" or "host" in attributes
    return trace.SpanKind.CLIENT if is_request else trace.SpanKind.INTERNAL


def _mark_failed(span: trace.Span, error_type: str) -> None:
    span.set_attribute("error.type", error_type)
    span.set_status(trace.StatusCode.ERROR)
