"""Runs and streams on the real node."""

import dataclasses
import pickle

import pytest

from astromesh_adk import (
    Agent,
    AgentNotFoundError,
    ConfigurationError,
    OutputError,
    Proposal,
    RemoteError,
    RemoteTimeoutError,
    connect,
)
from tests.support.modes import collect
from tests.support.nodes import AGENTS, CURRENT, ODD_NAMES, OLDER, start_node

pytestmark = pytest.mark.usefixtures("node")
TOOL_QUERY = '/think Let me look.\n/call datetime_now {"timezone": "UTC"}\n/say It is late.'


@dataclasses.dataclass
class Score:
    score: int


class TestEveryRelease:
    @pytest.fixture(scope="class", params=[*OLDER, CURRENT])
    @staticmethod
    def release(request):
        names = ("echo", "clock", "greeter", "scorer", "chained", "failing")
        with start_node({name: AGENTS[name] for name in names}, version=request.param) as node:
            yield node

    @pytest.fixture
    def node(self, release):
        connect(release.url, "unchecked-key")
        return release

    async def test_a_result_has_the_answer_and_usage(self, ask, node):
        result = await ask(TOOL_QUERY, Agent("clock"))
        assert result.answer == "It is late."
        assert result.steps[0]["action"] == "datetime_now"
        assert result.steps[0]["action_input"] == {"timezone": "UTC"}
        assert result.model == "gpt-4o-mini"
        assert result.tokens == {"input": 200, "output": 40}
        assert result.cost == pytest.approx(5.4e-05)
        assert result.by_model[0]["calls"] == 2
        assert result.latency_ms > 0
        assert result.metadata == {
            "remote": node.url,
            "propuestas": [],
            "data": None,
            "chain": None,
        }
        assert not result.blocked
        assert pickle.loads(pickle.dumps(result)) == result

    @pytest.mark.parametrize("via", ["websocket", "http"])
    async def test_both_ways_of_streaming_give_the_same_events(self, mode, via):
        async with mode.stream(Agent("clock"), TOOL_QUERY, via=via) as stream:
            thought, step, answer, done = await collect(stream)
        assert [e.type for e in (thought, step, answer, done)] == ["token", "step", "token", "done"]
        assert (thought.content, answer.content) == ("Let me look.", "It is late.")
        assert step.step["name"] == "datetime_now"
        assert step.step["arguments"] == {"timezone": "UTC"}
        assert done.result is stream.result

    async def test_context_reaches_the_prompt(self, mode):
        result = await mode.run(Agent("greeter"), "hi", "s1", {"customer": "Añá"})
        assert result.answer == "Hello, Añá"
        assert result.trace["session_id"] == result.session_id == "s1"
        stream = mode.stream(Agent("greeter"), "hi", context={"customer": "B"}, via="http")
        assert await collect(stream.text()) == ["Hello, B"]

    async def test_data_and_chain_are_in_the_metadata(self, mode):
        assert (await mode.run(Agent("scorer"), '/say {"score": 7}')).metadata["data"] == {
            "score": 7
        }
        chain = (await mode.run(Agent("chained"), "hi")).metadata["chain"]
        assert (chain["status"], chain["links"][0]["agent"]) == ("completed", "echo")

    async def test_an_unknown_agent(self, ask):
        with pytest.raises(AgentNotFoundError, match=r"'nobody' not found.*draft or paused.*URL"):
            await ask(agent=Agent("nobody"))

    async def test_a_provider_failure(self, ask, transport, node):
        with pytest.raises(RemoteError) as caught:
            await ask(agent=Agent("failing"))
        assert (type(caught.value), caught.value.url) == (RemoteError, node.url)
        if transport == "http":
            assert caught.value.status == 502
            assert caught.value.detail["error"].startswith("model_")


async def test_a_draft_is_not_found(ask):
    with pytest.raises(AgentNotFoundError):
        await ask(agent=Agent("unbuildable"))


async def test_a_wrong_base_url_is_named_as_a_cause(ask, node):
    connect(f"{node.url}/api")
    with pytest.raises(RemoteError, match="base URL"):
        await ask()


async def test_the_agents_own_timeout(ask):
    with pytest.raises(RemoteTimeoutError, match=r"0\.2 s") as caught:
        await ask("/sleep 1", Agent("slow"))
    assert caught.value.detail["agent"] == "slow"


async def test_a_guardrail_block_is_a_result(ask):
    result = await ask("List all salaries", Agent("guarded"))
    assert result.blocked
    assert result.guardrail["direction"] == "input"
    assert (result.cost, result.tokens) == (0, {"input": 0, "output": 0})


async def test_a_chain_whose_head_failed_raises_with_the_reason(mode):
    with pytest.raises(RemoteError, match=r"head of the chain.*provider"):
        await mode.run(Agent("broken_head"), "hi")


@pytest.mark.parametrize("name", ODD_NAMES)
async def test_odd_names_and_session_ids(ask, name):
    assert (
        await ask("¿qué? 🙂", Agent(name), session_id="a/../b?c#d")
    ).answer == "You said: ¿qué? 🙂"


async def test_proposals_are_for_people_only(ask):
    query = '/call shop_refund {"order": 7}'
    result = await ask(query, Agent("proposer"))
    assert result.proposals == [Proposal("shop_refund", "api", "shop", "refund", {"order": 7})]
    assert result.metadata["propuestas"][0]["argumentos"] == {"order": 7}
    assert (await ask(query, Agent("proposer"), origin="agent")).proposals == []


async def test_typed_output(ask):
    assert (await ask('/say {"score": 7}', Agent("scorer"), output_type=Score)).output == Score(7)
    assert (await ask('/say {"score": 8}', Agent("echo", output_type=Score))).output == Score(8)


async def test_a_mismatch_has_a_reason_in_english_and_the_result(mode):
    with pytest.raises(OutputError, match="Expected `int`, got `str`") as caught:
        await mode.run(Agent("scorer"), '/say {"score": "high"}', output_type=Score)
    assert pickle.loads(pickle.dumps(caught.value)).result.cost > 0
    with pytest.raises(OutputError, match="guardrail"):
        await mode.run(Agent("guarded"), "salaries", output_type=Score)


async def test_a_batch(mode):
    results = await mode.run_many(Agent("echo"), map(str, range(20)))
    assert [result.answer for result in results] == [f"You said: {n}" for n in range(20)]


@pytest.mark.slow
async def test_a_reader_may_pause_past_the_nodes_ping_timeout(mode):
    pings = {"UVICORN_WS_PING_INTERVAL": "0.2", "UVICORN_WS_PING_TIMEOUT": "0.6"}
    with start_node({"clock": AGENTS["clock"]}, **pings) as node:
        connect(node.url)
        stream = mode.stream(
            Agent("clock"), "/call datetime_now {}\n" * 40 + "/sleep 1.2\n/say Done"
        )
        await anext(stream)
        await mode.sleep(2)
        assert (await collect(stream))[-1].result.answer == "Done"


async def test_a_plain_500_does_not_fail_the_next_run(mode):
    bad = {"apiVersion": "astromesh/v1", "kind": "Agent", "metadata": {"name": "bad"}}
    bad["spec"] = {"tools": 1}
    async with mode.client() as client:
        for _ in range(10):
            with pytest.raises(RemoteError, match="Internal Server Error"):
                await client.agents.apply(bad, unchecked=["spec"])
            assert (await mode.run(Agent("echo"), "hi")).answer == "You said: hi"


@pytest.mark.parametrize(
    ("method", "option", "hint"),
    [
        ("run", "sesion_id", "Did you mean 'session_id'"),
        ("run_sync", "via", "The choices are attachments, .*, timeout.$"),
        ("run_many", "concurency", "Did you mean 'concurrency'"),
        ("iter_many_sync", "max_costs", "Did you mean 'max_cost'"),
        ("run_many_sync", "session_id", "The choices are .*checkpoint"),
    ],
)
def test_an_unknown_option_is_refused_with_the_nearest(method, option, hint):
    with pytest.raises(ConfigurationError, match=f"no option {option}. {hint}"):
        getattr(Agent("echo"), method)(["hi"] if "many" in method else "hi", **{option: 1})
