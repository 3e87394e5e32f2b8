"""Reads from a node's steps and traces what its replies do not say."""

from collections.abc import Iterator
from typing import Any, TypeAlias

Step: TypeAlias = dict[str, Any]
Trace: TypeAlias = dict[str, Any]


def spans(trace: Trace | None, name: str) -> Iterator[dict[str, Any]]:
    return (span for span in (trace or {}).get("spans") or () if span.get("name") == name)


def sub_traces(trace: Trace | None) -> list[Trace]:
    """Returns the traces of the sub-agents at every depth, in the order in which they ended."""
    return (trace or {}).get("subagentes") or []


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
