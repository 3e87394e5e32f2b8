"""Reads from a node's steps and traces what its replies do not say.

A node promises no shape for a trace, so a part that has an unknown one is left out.
"""

import logging
from collections.abc import Iterator
from typing import Any, TypeAlias

import msgspec

from astromesh_adk._core.json import DECODE_ERRORS
from astromesh_adk._core.results import RunResult

logger = logging.getLogger("astromesh_adk")

Step: TypeAlias = dict[str, Any]
Trace: TypeAlias = dict[str, Any]

HELD_AT_GATE = "confirmacion_requerida"
_KEPT_CHARACTERS = 5000  # of a query


class TimedSpan(msgspec.Struct):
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


def spans(trace: Trace | None, name: str) -> Iterator[dict[str, Any]]:
    return (span for span in _entries(trace, "spans") if span.get("name") == name)


def timed_spans(trace: Trace | None) -> list[TimedSpan]:
    try:
        return msgspec.convert(_entries(trace, "spans"), list[TimedSpan])
    except msgspec.ValidationError as error:
        logger.warning("The node's trace has an unknown shape: %s", error)
        return []


def sub_traces(trace: Trace | None) -> list[Trace]:
    """Returns the traces of the sub-agents at every depth, in the order in which they ended."""
    return _entries(trace, "subagentes")


def attributes_of(trace: Trace | None, name: str) -> list[dict[str, Any]]:
    return list(map(_attributes, spans(trace, name)))


def all_attributes_of(trace: Trace | None, name: str) -> list[dict[str, Any]]:
    """Returns the attributes of each span of that name, in the run and in its sub-agents."""
    return [found for own in (trace, *sub_traces(trace)) for found in attributes_of(own, name)]


def steps_in(trace: Trace | None) -> list[Step]:
    """Returns a run's steps. A trace cuts each of their texts at 5,000 characters."""
    return [
        _attributes(event)
        for span in spans(trace, "orchestration")
        for event in _entries(span, "events")
    ]


def all_steps(steps: list[Step], trace: Trace | None) -> Iterator[tuple[str | None, Step]]:
    """Yields a run's steps with None, and then each sub-agent's with its name."""
    for step in steps:
        yield None, step
    for below in sub_traces(trace):
        for step in steps_in(below):
            yield below.get("agent", ""), step


def is_of_turn(trace: Trace, query: str, result: RunResult) -> bool:
    """Returns whether a trace fits a turn. Another turn of the session may have ended since."""
    asked = next(iter(attributes_of(trace, "agent.run")), {}).get("query", query)
    may_be_rewritten = any(spans(trace, "guardrails.input"))
    if asked not in (query, query[:_KEPT_CHARACTERS]) and not may_be_rewritten:
        return False
    calls = all_attributes_of(trace, "llm.complete")
    return all(
        sum(call.get(f"{side}_tokens") or 0 for call in calls) == count
        for side, count in result.tokens.items()
    )


def last_reply(steps: list[Step], trace: Trace | None) -> str | None:
    """Returns the model's text with which the run ended, or None if it ended on a tool call."""
    earlier = sub_traces(trace)
    while steps and steps[-1].get("action"):
        # Only a swarm's hand-over has both a call and a result. The worker's answer is the run's.
        if not steps[-1].get("result") or not earlier:
            return None
        steps = steps_in(earlier.pop())
    return str(steps[-1].get("result") or "") if steps else ""


def error_in(observation: Any) -> Any:
    """Returns the reason if a tool's observation reports a failure, and else None."""
    try:
        return msgspec.json.decode(observation, type=dict[str, Any]).get("error")
    except (*DECODE_ERRORS, TypeError):
        return None


def _entries(holder: dict[str, Any] | None, key: str) -> list[dict[str, Any]]:
    listed = holder.get(key) if holder else None
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def _attributes(holder: dict[str, Any]) -> dict[str, Any]:
    return found if isinstance(found := holder.get("attributes"), dict) else {}
