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


def told_messages(span: NodeSpan) -> list[dict[str, Any]]:
    """Returns what an `llm.complete` span holds of the messages that the model was sent."""
    texts = {"system": span.attributes.get("prompt"), "user": span.attributes.get("input_messages")}
    return [{"role": role, "content": text} for role, text in texts.items() if text]
