"""`fake_agents`."""

import threading

import pytest

from astromesh_adk import (
    Agent,
    AgentNotFoundError,
    ConfigurationError,
    ConnectionLostError,
    LocalRuntime,
    ModelError,
    PendingCall,
    RemoteError,
    RunResult,
    StreamEvent,
    remote,
)
from astromesh_adk.testing import FakeCall, fake_agents
from tests.support.modes import collect

EVENTS = [
    StreamEvent("step", step={"name": "lookup", "arguments": {}}),
    StreamEvent("token", "an "),
    StreamEvent("token", "answer"),
]


async def awaited(call):
    return "an answer"


@pytest.mark.parametrize(
    "answer",
    [
        "an answer",
        RunResult("an answer"),
        EVENTS,
        [StreamEvent("token", "other"), StreamEvent("done", result=RunResult("an answer"))],
        lambda call: f"an {call.query}",
        awaited,
    ],
)
async def test_each_kind_of_answer(ask, answer):
    with fake_agents({"echo": answer}) as fake:
        first = await ask("answer", session_id="s", context={"user": 1})
        second = await ask("answer")
    assert (first.answer, first.session_id, second.answer) == ("an answer", "s", "an answer")
    assert fake.calls[0] == FakeCall("echo", "answer", "s", {"user": 1}, "human")


async def test_events_are_played_as_given_and_may_end_in_a_failure(mode):
    with fake_agents({"a": EVENTS, "b": [*EVENTS, ConnectionLostError("lost")]}):
        *events, done = await collect(mode.stream(Agent("a"), "hi"))
        assert (events, done.result.steps[0]["action"]) == (EVENTS, "lookup")
        failing = mode.stream(Agent("b"), "hi")
    assert [await anext(failing) for _ in EVENTS] == EVENTS
    with pytest.raises(ConnectionLostError):
        await anext(failing)


@pytest.mark.parametrize(
    ("answers", "kind"),
    [
        ({"echo": ConnectionLostError("lost")}, ConnectionLostError),
        ({"echo": ConnectionLostError}, ConnectionLostError),
        ({"other": "text"}, AgentNotFoundError),
        ({"echo": 7}, ConfigurationError),
    ],
)
async def test_failures(ask, answers, kind):
    with fake_agents(answers), pytest.raises(kind):
        await ask()


async def test_the_fake_is_above_everything_in_every_thread(mode, ask, serve):
    server, seen = serve(), []
    (bound := Agent("echo")).bind(server.url)
    with fake_agents({"echo": "outer"}), remote(server.url):
        with fake_agents({"echo": "fake"}):
            seen += [await ask(agent=bound), await ask(runtime=LocalRuntime())]
            seen += [await mode.client().agents.run("echo", "hi")]
            (thread := threading.Thread(target=lambda: seen.append(bound.run_sync("hi")))).start()
            thread.join()
        seen += await mode.run_many(bound, ["hi"])
    assert [result.answer for result in seen] == ["fake"] * 4 + ["outer"]
    assert server.connections == 0
    assert (await ask()).answer == "hi"


async def test_a_confirmation_can_be_faked(mode):
    with fake_agents({"a": RunResult("Sure?", pending=PendingCall("pay", {}))}) as fake:
        await mode.confirm(Agent("a"), await mode.run(Agent("a"), "Pay"))
    assert (fake.calls[1].query, fake.calls[1].session_id) == ("si", fake.calls[0].session_id)


async def test_a_fake_refuses_what_a_node_would(mode, serve):
    chained = RunResult("Done")
    chained.metadata["chain"] = {"status": "completed", "links": []}
    both = {"attachments": [b"%PDF-1.7"], "context": {"user": 1}}
    with fake_agents({"a": "text", "chained": chained}) as fake:
        with pytest.raises(ConfigurationError, match="cannot carry context"):
            mode.stream(Agent("a"), "hi", context={"user": 1}, via="websocket")
        with pytest.raises(ConfigurationError, match="has a chain"):
            await mode.run(Agent("chained"), "hi", context={"user": 1})
        await mode.run(Agent("a"), "hi", **both)  # as a local agent would take them
        assert fake.calls[-1].attachments[0]["type"] == "file"
        serve()
        with pytest.raises(ConfigurationError, match="attachments"):
            await mode.run(Agent("a"), "hi", **both)


async def test_connections_are_recorded_but_not_printed(ask):
    with fake_agents({"echo": "text"}) as fake:
        await ask(connections={"erp": {"api_key": "a-secret"}})
    assert fake.calls[0].connections == {"erp": {"api_key": "a-secret"}}
    assert "a-secret" not in repr(fake)


async def test_a_result_that_did_not_finish_raises(ask):
    failed = RunResult("Half")
    failed.metadata["chain"] = {"status": "failed", "links": [{"agent": "b", "status": "error"}]}
    gave_up = RunResult("Max iterations reached", [{"action": "lookup", "observation": "{}"}])
    for answer, kind in ((failed, RemoteError), (gave_up, ModelError)):
        with fake_agents({"echo": answer}), pytest.raises(kind) as caught:
            await ask()
        assert caught.value.result.answer == answer.answer
    with fake_agents({"echo": "Max iterations reached"}):
        assert (await ask()).answer == "Max iterations reached"


@pytest.mark.parametrize(
    "answer",
    [
        RunResult("Done", [{"action": "lookup", "observation": "7"}]),
        [EVENTS[0], StreamEvent("tool_result", step={"name": "lookup"}), EVENTS[1]],
    ],
)
async def test_tool_results_come_only_if_asked_for(mode, answer):
    with fake_agents({"a": answer}):
        plain = await collect(mode.stream(Agent("a"), "hi"))
        full = await collect(mode.stream(Agent("a"), "hi", tool_results=True))
    assert [event.type for event in plain] == ["step", "token", "done"]
    assert [event.type for event in full] == ["step", "tool_result", "token", "done"]
    assert len(full[-1].result.steps) == 1
