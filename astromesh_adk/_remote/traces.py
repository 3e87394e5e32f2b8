"""Reads from a node's steps and traces what its replies do not say."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from astromesh_adk._core.results import RunResult

Step: TypeAlias = dict[str, Any]
Trace: TypeAlias = dict[str, Any]

_KEPT_CHARACTERS = 5000  # of a query


def spans(trace: Trace | None, name: str) -> Iterator[dict[str, Any]]:
    return (span for span in (trace or {}).get("spans") or () if span.get("name") == name)


def attributes_of(trace: Trace | None, name: str) -> list[dict[str, Any]]:
    return [span.get("attributes") or {} for span in spans(trace, name)]


def sub_traces(trace: Trace | None) -> list[Trace]:
    """Returns the traces of the sub-agents at every depth, in the order in which they ended."""
    return (trace or {}).get("subagentes") or []


def is_of_turn(trace: Trace, query: str, result: RunResult) -> bool:
    """Returns whether a trace fits a turn. Another turn of the session may have ended since."""
    asked = next(iter(attributes_of(trace, "agent.run")), {}).get("query", query)
    may_be_rewritten = any(spans(trace, "guardrails.input"))
    if asked not in (query, query[:_KEPT_CHARACTERS]) and not may_be_rewritten:
        return False
    calls = [a for own in (trace, *sub_traces(trace)) for a in attributes_of(own, "llm.complete")]
    return all(
        sum(call.get(f"{side}_tokens") or 0 for call in calls) == count
        for side, count in result.tokens.items()
    )


def steps_in(trace: Trace) -> list[Step]:
    """Returns a run's steps. A trace cuts each of their texts at 5,000 characters."""
    return [
        event.get("attributes") or {}
        for span in spans(trace, "orchestration")
        for event in span.get("events") or ()
    ]


def last_reply(steps: list[Step], trace: Trace | None) -> str | None:
    """Returns the model's text with which the run ended, or None if it ended on a tool call."""
    earlier = list(sub_traces(trace))
    while steps and steps[-1].get("action"):
        # Only a swarm's hand-over has both a call and a result. The worker's answer is the run's.
        if not steps[-1].get("result") or not earlier:
            return None
        steps = steps_in(earlier.pop())
    return str(steps[-1].get("result") or "") if steps else ""
