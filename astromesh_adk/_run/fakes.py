"""What a fake agent's answer amounts to."""

from collections.abc import Callable

from astromesh_adk._agent.call import Call
from astromesh_adk._agent.fakes import FakeAgents, FakeAnswer, FakeCall
from astromesh_adk._core.results import RunResult, StreamEvent, run_step
from astromesh_adk._remote.replies import closing_token, replay_steps
from astromesh_adk.exceptions import AgentNotFoundError, ConfigurationError


def look_up(fake: FakeAgents, call: Call) -> tuple[FakeAnswer, FakeCall]:
    name = call.agent.name
    recorded = FakeCall(name, call.query, call.session_id, call.context, call.origin)
    fake.calls.append(recorded)
    if name not in fake.answers:
        raise AgentNotFoundError(f"fake_agents has no {name!r}; it has {sorted(fake.answers)}")
    return fake.answers[name], recorded


def play(answer: object, emit: Callable[[StreamEvent], None]) -> RunResult:
    if isinstance(answer, str):
        answer = RunResult(answer, [run_step(result=answer)])
    if isinstance(answer, RunResult):
        for event in (*replay_steps(answer, False), *closing_token(answer)):
            emit(event)
        return answer
    played = []
    for item in answer if isinstance(answer, list | tuple) else [answer]:
        if isinstance(item, Exception) or (isinstance(item, type) and issubclass(item, Exception)):
            raise item if isinstance(item, Exception) else item("from fake_agents")
        if not isinstance(item, StreamEvent):
            raise ConfigurationError(
                "a fake answer is text, a RunResult, a list of StreamEvent, an exception or a "
                f"function, not a {type(item).__name__}"
            )
        if item.result:
            return item.result
        if item.type != "done":
            played.append(item)
            emit(item)
    calls = [event.step for event in played if event.step]
    return RunResult(
        "".join(event.content for event in played),
        [run_step(action=call.get("name"), action_input=call.get("arguments")) for call in calls],
    )
