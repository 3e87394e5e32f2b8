"""Plays a fake agent's answer, under the rules that a node's answer would meet."""

import copy
from collections.abc import Callable, Sequence

from astromesh_adk._agent.call import Call
from astromesh_adk._agent.fakes import FakeAgents, FakeAnswer, FakeCall
from astromesh_adk._agent.targets import endpoint_in_effect
from astromesh_adk._core.results import RunResult, StreamEvent, run_step
from astromesh_adk._remote import replies, requests, unfinished
from astromesh_adk.exceptions import AgentNotFoundError, ConfigurationError, RemoteError


def stands_for_a_node(call: Call) -> bool:
    """With no node in effect, a fake stands for a local agent, which has no transport's limits."""
    return call.via == "websocket" or endpoint_in_effect(call.agent._bound) is not None


def look_up(fake: FakeAgents, call: Call) -> tuple[FakeAnswer, FakeCall]:
    name = call.agent.name
    if stands_for_a_node(call):
        requests.socket_frame(call)
    recorded = FakeCall(
        name,
        call.query,
        call.session_id,
        call.context,
        call.origin,
        call.connections,
        call.attachments,
    )
    fake.calls.append(recorded)
    if name not in fake.answers:
        raise AgentNotFoundError(f"fake_agents has no {name!r}; it has {sorted(fake.answers)}")
    return fake.answers[name], recorded


def play(answer: object, call: Call, emit: Callable[[StreamEvent], None]) -> RunResult:
    if isinstance(answer, str):
        answer = RunResult(answer, [run_step(result=answer)])
    if not isinstance(answer, RunResult):
        return _play_events(answer if isinstance(answer, list | tuple) else [answer], call, emit)
    if answer.metadata.get("chain"):
        requests.check_for_chain(call)
    for event in replies.replay_steps(answer, call.tool_results):
        emit(event)
    result = _finished(answer, call)
    for event in replies.closing_token(result):
        emit(event)
    return result


def _play_events(
    items: Sequence[object], call: Call, emit: Callable[[StreamEvent], None]
) -> RunResult:
    played = []
    for item in items:
        if isinstance(item, Exception) or (isinstance(item, type) and issubclass(item, Exception)):
            raise item if isinstance(item, Exception) else item("from fake_agents")
        if not isinstance(item, StreamEvent):
            raise ConfigurationError(
                "a fake answer is text, a RunResult, a list of StreamEvent, an exception or a "
                f"function, not a {type(item).__name__}"
            )
        if item.result:
            return _finished(item.result, call)
        if item.type != "done" and (item.type != "tool_result" or call.tool_results):
            played.append(item)
            emit(item)
    calls = [event.step for event in played if event.step and event.type == "step"]
    return RunResult(
        "".join(event.content for event in played),
        [run_step(action=call.get("name"), action_input=call.get("arguments")) for call in calls],
    )


def _finished(given: RunResult, call: Call) -> RunResult:
    """Returns a copy of the result, or raises what a node's would if it did not finish."""
    result = copy.deepcopy(given)
    if unfinished.gave_up(result.answer, result.steps, result.trace):
        raise unfinished.out_of_iterations(call.agent.name, result)
    if failure := unfinished.chain_failure(result):
        error = RemoteError(f"fake_agents {failure[0]}: {failure[1]}", detail=failure[1])
        error.result = result
        raise error
    return result
