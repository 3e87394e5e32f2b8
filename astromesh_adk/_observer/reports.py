"""What callbacks are told: of one model reply or step, and of a whole run after the fact."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from astromesh_adk._agent.call import Call
from astromesh_adk._agent.definition import python_tools
from astromesh_adk._core import traces
from astromesh_adk._core.results import RunResult, run_step
from astromesh_adk._core.traces import HELD_AT_GATE, Step, TimedSpan, Trace, error_in
from astromesh_adk._tools.tool import is_withheld
from astromesh_adk.exceptions import ToolError


class Report(NamedTuple):
    """One call of a `Callbacks` method."""

    method: str
    arguments: tuple[Any, ...]


def model_call(span: dict[str, Any], messages: list[Any], text: str, calls: list[Any]) -> Report:
    """`span` holds the attributes of the reply's `llm.complete` span."""
    response = {
        "content": text,
        "tool_calls": _copy(calls),
        "tokens": {"input": span.get("input_tokens", 0), "output": span.get("output_tokens", 0)},
        "cost": span.get("cost"),
    }
    return Report("on_model_call", (span.get("model", ""), _copy(messages), response))


def tool_result(step: Step, value: Any) -> Report:
    return Report("on_tool_result", (step["action"], _copy(step.get("action_input")), value))


def finished_step(step: Step) -> Report:
    return Report("on_step", (_copy(step),))


def failure(error: Exception, agent: str, session_id: str, tool: str | None = None) -> Report:
    return Report("on_error", (error, {"agent": agent, "session_id": session_id, "tool": tool}))


def in_result(
    call: Call, result: RunResult, reported: Counter[str]
) -> Iterator[tuple[str, Report]]:
    """Yields each report that a result holds with its agent's name, in the order of events.

    `reported` counts the calls of each tool that callbacks have heard of already.
    """
    run = result.trace if result.metadata.get("remote") else None
    own_steps = []
    for step in _completed(result.steps, run):
        if reported[tool := step.get("action", "")]:
            reported[tool] -= 1
        else:
            own_steps.append(step)
    withheld = {name for name, tool in python_tools(call.agent).items() if is_withheld(tool)}
    withheld.update(proposal.tool for proposal in result.proposals)
    runs = [(below.get("agent", ""), below, _steps(below)) for below in traces.sub_traces(run)]
    timeline = [
        (time, agent, event)
        for agent, trace, steps in (*runs, (call.agent.name, run, own_steps))
        for time, event in _timed(trace, steps)
    ]
    for _, agent, event in sorted(timeline, key=lambda entry: entry[0]):
        if isinstance(event, TimedSpan):
            told = event.attributes
            text, calls = told.get("response") or "", told.get("tool_calls", [])
            yield agent, model_call(told, _messages(told), text, calls)
            continue
        tool, observation = event.get("action"), event.get("observation")
        if tool and tool not in withheld and observation is not None:
            if not (reason := error_in(observation)):
                yield agent, tool_result(event, observation)
            elif reason != HELD_AT_GATE:
                yield agent, failure(ToolError(str(reason)), agent, call.session_id, tool)
        yield agent, finished_step(event)


def _steps(run: Trace | None) -> list[Step]:
    return [{key: step.get(key) for key in run_step()} for step in traces.steps_in(run)]


def _completed(steps: list[Step], run: Trace | None) -> Iterator[Step]:
    """Fills in what a WebSocket leaves out: each tool's result, and the last step."""
    traced = _steps(run)
    told: defaultdict[Any, deque[Any]] = defaultdict(deque)
    for step in traced:
        if error_in(step["observation"]) != HELD_AT_GATE:
            told[step["action"]].append(step["observation"])
    for step in steps:
        missing = step.get("observation") is None and told[step.get("action")]
        yield step | {"observation": missing.popleft()} if missing else step
    if all(step.get("action") for step in steps):
        yield from (step for step in traced[-1:] if not step["action"])


def _messages(span: dict[str, Any]) -> list[dict[str, Any]]:
    """Returns what an `llm.complete` span holds of the messages that the model was sent."""
    texts = {"system": span.get("prompt"), "user": span.get("input_messages")}
    return [{"role": role, "content": text} for role, text in texts.items() if text]


def _timed(run: Trace | None, steps: list[Step]) -> Iterator[tuple[float, TimedSpan | Step]]:
    """A step has no time of its own, but it is over when the model is asked again."""
    spans, left, due = traces.timed_spans(run), deque(steps), 0
    for span in spans:
        if span.name == "llm.complete" and span.status == "ok":
            for _ in range(min(due, len(left))):
                yield span.start_time, left.popleft()
            yield span.end, span
            due = len(span.attributes.get("tool_calls") or ())
    end = max((span.end for span in spans), default=0.0)
    for step in left:
        yield end, step


def _copy(value: Any) -> Any:
    """Copies lists and dicts only: a handler can pass a tool objects that cannot be copied."""
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    return [_copy(item) for item in value] if isinstance(value, list) else value
