"""What a node's reply and its trace tell of a run's model calls and tools."""

import logging
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

import msgspec

from astromesh_adk._core.json import DECODE_ERRORS
from astromesh_adk._core.results import run_step

logger = logging.getLogger("astromesh_adk")

Step = dict[str, Any]
HELD_AT_GATE = "confirmacion_requerida"


class _Event(msgspec.Struct):
    attributes: dict[str, Any] = {}


class NodeSpan(msgspec.Struct):
    name: str
    span_id: str
    start_time: float
    end_time: float | None = None
    parent_span_id: str | None = None
    status: str = "unset"
    attributes: dict[str, Any] = {}
    events: list[_Event] = []

    @property
    def end(self) -> float:
        return self.start_time if self.end_time is None else self.end_time

    @property
    def messages(self) -> list[dict[str, Any]]:
        """What an `llm.complete` span holds of the messages that the model was sent."""
        told = self.attributes
        texts = {"system": told.get("prompt"), "user": told.get("input_messages")}
        return [{"role": role, "content": text} for role, text in texts.items() if text]


class NodeTrace(msgspec.Struct):
    agent: str = ""
    spans: list[NodeSpan] = []
    subagentes: "list[NodeTrace]" = []

    @property
    def steps(self) -> list[Step]:
        return [
            {key: event.attributes.get(key) for key in run_step()}
            for span in self.spans
            if span.name == "orchestration"
            for event in span.events
        ]

    def all_spans(self) -> list[NodeSpan]:
        """Returns the spans of the run and of its sub-agents, in the order that they started."""
        spans = [*self.spans, *(span for agent in self.subagentes for span in agent.spans)]
        spans.sort(key=lambda span: span.start_time)
        calls: list[NodeSpan] = []
        for span in spans:
            if span.name == "tool.call":
                calls.append(span)
            elif span.parent_span_id is None:
                # The node does not say which call asked a sub-agent: take the last that spans it.
                around = (call.span_id for call in reversed(calls) if call.end >= span.end)
                span.parent_span_id = next(around, None)
        return spans

    def completed(self, steps: list[Step]) -> Iterator[Step]:
        """Fills in what a WebSocket leaves out: each tool's result, and the last step."""
        told: defaultdict[Any, deque[Any]] = defaultdict(deque)
        for step in self.steps:
            if error_in(step["observation"]) != HELD_AT_GATE:
                told[step["action"]].append(step["observation"])
        for step in steps:
            missing = step.get("observation") is None and told[step.get("action")]
            yield step | {"observation": missing.popleft()} if missing else step
        if all(step.get("action") for step in steps):
            yield from (step for step in self.steps[-1:] if not step["action"])


def read_trace(trace: dict[str, Any] | None) -> NodeTrace:
    try:
        return msgspec.convert(trace or {}, NodeTrace)
    except msgspec.ValidationError as error:
        logger.warning("The node's trace has an unknown shape: %s", error)
        return NodeTrace()


def error_in(observation: Any) -> Any:
    """Returns the reason if a tool's observation reports a failure, and else None."""
    try:
        return msgspec.json.decode(observation, type=dict[str, Any]).get("error")
    except (*DECODE_ERRORS, TypeError):
        return None
