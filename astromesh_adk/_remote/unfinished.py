"""Recognizes the runs that a node reports as a success although they did not finish."""

from typing import Any

from astromesh_adk._core import traces
from astromesh_adk._core.results import RunResult
from astromesh_adk._core.traces import Step, Trace
from astromesh_adk.exceptions import ModelError

GAVE_UP = "Max iterations reached"
# The roles in which a node's patterns ask their models.
_ONE_LOOP_ROLES = ("", "default", "reasoner", "supervisor")
_PART_ROLES = ("worker", "stage:")


def gave_up(answer: str, steps: list[Step], trace: Trace | None = None) -> bool:
    """Returns whether the agent ran out of iterations. A model can say the node's words too."""
    if answer.startswith(GAVE_UP) and not traces.last_reply(steps, trace):
        return True
    return _left_a_part_undone(trace)


def may_have_given_up(result: RunResult) -> bool:
    """Returns whether a run on a WebSocket needs its trace read for `gave_up`."""
    has_parts = any(entry["role"] not in _ONE_LOOP_ROLES for entry in result.by_model)
    return (has_parts and bool(result.steps)) or result.answer.startswith(GAVE_UP)


def _left_a_part_undone(trace: Trace | None) -> bool:
    """Some patterns run a loop for each stage or subtask, and go on after one that gave up."""
    last_calls = {
        (role, call.get("input_messages")): call
        for call in traces.attributes_of(trace, "llm.complete")
        if (role := str(call.get("role"))).startswith(_PART_ROLES)
    }
    return any(call.get("tool_calls") for call in last_calls.values())


def out_of_iterations(agent: str, result: RunResult) -> ModelError:
    error = ModelError(
        f"The agent {agent!r} still wanted tools after its max_iterations replies",
        detail=result.steps,
    )
    error.result = result
    return error


def links(result: RunResult) -> list[dict[str, Any]]:
    return (result.metadata.get("chain") or {}).get("links") or []


def head_failed(result: RunResult) -> bool:
    """The node reports a chain whose first agent failed as an empty answer."""
    return _chain_status(result) == "failed" and not (result.answer or result.steps)


def chain_failure(result: RunResult) -> tuple[str, Any] | None:
    """Returns what failed in the chain after its first agent, and the node's reason."""
    for link in links(result):
        if link.get("status") == "error":
            return f"could not run {link.get('agent')!r}, a link of the chain", link.get("error")
    if (status := _chain_status(result)) in ("failed", "partial"):
        return "did not finish the chain", f"its status is {status}"
    return None


def link_steps(workflow_context: dict[str, Any] | None, head: str, link: dict[str, Any]) -> Any:
    """Returns a link's steps from its chain's workflow run, or none if they are not there."""
    stored = (workflow_context or {}).get("steps", {})
    output = stored.get(f"{link.get('via') or head}__{link.get('agent')}", {}).get("output")
    return (output or {}).get("steps") or []


def _chain_status(result: RunResult) -> str | None:
    return (result.metadata.get("chain") or {}).get("status")
