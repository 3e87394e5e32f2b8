"""The trace that a node returns with a run."""

import logging
from typing import Any

import msgspec

logger = logging.getLogger("astromesh_adk")


class NodeSpan(msgspec.Struct):
    name: str
    span_id: str
    start_time: float
    end_time: float | None = None
    parent_span_id: str | None = None
    status: str = "unset"
    attributes: dict[str, Any] = {}

    @property
    def end(self) -> float:
        return self.start_time if self.end_time is None else self.end_time


class _Trace(msgspec.Struct):
    spans: list[NodeSpan] = []
    subagentes: "list[_Trace]" = []


def node_spans(trace: dict[str, Any] | None) -> list[NodeSpan]:
    """Returns the spans of a run and of its sub-agents, in the order in which they started."""
    try:
        run = msgspec.convert(trace or {}, _Trace)
    except msgspec.ValidationError as error:
        logger.warning("The node's trace has an unknown shape: %s", error)
        return []
    spans = [*run.spans, *(span for agent in run.subagentes for span in agent.spans)]
    spans.sort(key=lambda span: span.start_time)
    # The node does not say which call asked a sub-agent: take the latest one that spans its run.
    calls: list[NodeSpan] = []
    for span in spans:
        if span.name == "tool.call":
            calls.append(span)
        elif span.parent_span_id is None:
            around = (call.span_id for call in reversed(calls) if call.end >= span.end)
            span.parent_span_id = next(around, None)
    return spans


def model_call(span: NodeSpan) -> tuple[str, list[dict[str, Any]], dict[str, Any]]:
    """Returns the arguments of `on_model_call`, as far as an `llm.complete` span holds them."""
    told = span.attributes.get
    texts = {"system": told("prompt"), "user": told("input_messages")}
    messages = [{"role": role, "content": text} for role, text in texts.items() if text]
    response = {
        "content": told("response") or "",
        "tool_calls": told("tool_calls", []),
        "tokens": {"input": told("input_tokens", 0), "output": told("output_tokens", 0)},
        "cost": told("cost"),
    }
    return told("model", ""), messages, response
