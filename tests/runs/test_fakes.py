"""`fake_agents`."""

import threading

import pytest

from astromesh_adk import (
    Agent,
    AgentNotFoundError,
    ConfigurationError,
    ConnectionLostError,
    LocalRuntime,
    PendingCall,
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
