"""A run that did not finish raises, and its error holds what there is."""

import re

import pytest

from astromesh_adk import Agent, ConnectionLostError, ModelError, RemoteError, connect
from astromesh_adk.testing import scripted_model
from tests.support.gateway import gateway
from tests.support.hosting import deployed, scripted_agent
from tests.support.nodes import CLOCK
from tests.support.server import event

pytestmark = pytest.mark.usefixtures("node")
WORDS = "Max iterations reached"
HAND_OVER = '/call ask {"query": "hi"}'


@pytest.mark.parametrize(
    ("name", "query"),
    [("looping", "hi"), ("looping", f"/think {WORDS}"), ("swarm_of_looping", HAND_OVER)],
)
async def test_running_out_of_iterations(ask, name, query):
    with pytest.raises(ModelError, match="max_iterations") as caught:
        await ask(query, Agent(name), session_id=f"out-{name}")
    result = caught.value.result
    assert result.steps[0]["action"]
    assert result.tokens["input"] >= 200
    assert result.session_id == f"out-{name}"


@pytest.mark.parametrize(
    ("name", "query"),
    [
        ("parrot", "hi"),
        ("clock", f"/call datetime_now {{}}\n/say {WORDS}"),
        ("swarm_of_parrot", HAND_OVER),
    ],
)
async def test_a_model_that_says_those_words_has_answered(ask, name, query):
    assert (await ask(query, Agent(name))).answer == WORDS


@pytest.mark.parametrize("pattern", ["pipeline", "plan_and_execute", "parallel_fan_out"])
async def test_a_stage_or_subtask_that_runs_out_of_iterations(ask, node, pattern):
    loops = [True]

    def script(messages):
        is_first_part = re.match("Etapa «analyze»|Ejecutá|Responder", last_question(messages))
        return "/call datetime_now {}\n" * 2 + "/loop" * loops[0] if is_first_part else "/say Done"

    def last_question(messages):
        return [message["content"] for message in messages if message["role"] == "user"][-1]

    with scripted_model(script) as model:
        agent = scripted_agent(model, CLOCK, pattern=pattern, max_iterations=2)
        with deployed(node, agent):
            with pytest.raises(ModelError, match="max_iterations") as caught:
                await ask("hi", agent)
            assert caught.value.result.answer == "Done"
            loops[0] = False
            assert (await ask("hi", agent)).answer == "Done"


async def test_both_are_told_apart_when_a_gateway_hides_the_traces(ask, node):
    with gateway(node.url, lambda peer: "/traces" in peer.target and 403) as front:
        connect(front.url)
        assert (await ask(agent=Agent("parrot"))).answer == WORDS
        with pytest.raises(ModelError):
            await ask(agent=Agent("looping"))


@pytest.mark.parametrize("name", ["broken_link", "tolerant_chain"])
async def test_a_later_link_that_fails(ask, name):
    with pytest.raises(RemoteError, match="'failing_link', a link of the chain") as caught:
        await ask(agent=Agent(name))
    assert caught.value.result.answer == "You said: hi"
    assert caught.value.result.metadata["chain"]["links"][0]["status"] == "error"


async def test_a_link_that_runs_out_of_iterations(ask):
    with pytest.raises(ModelError, match="'looping'") as caught:
        await ask(agent=Agent("looping_link"))
    assert caught.value.result.answer == "You said: hi"
    assert (await ask(agent=Agent("parroting_link"))).answer == "You said: hi"


async def test_a_stream_that_breaks_keeps_the_tools_that_ran(mode, serve):
    def breaks(peer):
        peer.accept()
        peer.send(event("tool_call", id="1", name="pay", arguments={"cents": 5}))

    serve(breaks)
    stream = mode.stream(Agent("echo"), "hi")
    await anext(stream)
    with pytest.raises(ConnectionLostError) as caught:
        await anext(stream)
    assert caught.value.result.steps[0]["action_input"] == {"cents": 5}
    assert caught.value.result.cost is None
