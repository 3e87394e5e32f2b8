import dataclasses
from decimal import Decimal

import pytest

from astromesh_adk import (
    ADKError,
    Agent,
    AgentTeam,
    ConfigurationError,
    ConnectionLostError,
    LocalRuntime,
    ModelError,
    OutputError,
    RunResult,
    agent,
)
from astromesh_adk.testing import fake_agents
from tests.batches.gateways import answers, billed, numbers, queries_of, say

ECHO = Agent("echo")


@pytest.mark.parametrize(
    "budget", [{"max_cost": 1}, {"max_cost": Decimal("0.95")}, {"max_tokens": 1200}]
)
async def test_a_budget_stops_new_items_and_reports_every_paid_run(mode, serve, budget):
    server = serve(billed(0.1))
    outcomes = await mode.run_many(ECHO, numbers(100), **budget)
    assert answers(outcomes[:10]) == sorted(queries_of(server)) == numbers(10)
    assert {type(error) for error in outcomes[10:]} == {ADKError}
    assert "Not sent, because the budget is spent" in str(outcomes[-1])


async def test_resumed_items_count_wherever_they_are_in_the_input(mode, serve, path):
    server = serve(billed(0.1))
    await mode.run_many(ECHO, numbers(8), checkpoint=path)
    outcomes = await mode.run_many(ECHO, numbers(20)[::-1], checkpoint=path, max_cost=1)
    assert sorted(queries_of(server)[8:]) == ["18", "19"]
    assert answers(outcomes[-8:]) == numbers(8)[::-1]
    outcomes = await mode.run_many(ECHO, numbers(20), checkpoint=path, max_cost=5)
    assert answers(outcomes) == numbers(20)
    assert len(server.requests) == 20


@dataclasses.dataclass
class Score:
    stars: int


async def test_failed_runs_count_each_time_they_are_sent(mode, serve, path):
    server = serve(billed(0.1))
    options = {"output_type": Score, "checkpoint": path, "max_cost": 0.5}
    outcomes = await mode.run_many(ECHO, list("abc"), **options)
    assert {type(error) for error in outcomes} == {OutputError}
    for _ in range(2):
        await mode.run_many(ECHO, list("abc"), resend=True, **options)
    assert len(server.requests) == 5


async def test_a_local_run_that_fails_midway_counts(mode, model):
    looping = Agent("a", "vllm/x", max_iterations=2, model_config={"endpoint": model.url})
    outcomes = await mode.run_many(looping, ["/call missing {}\n/loop"] * 5, max_tokens=480)
    assert [type(error) for error in outcomes] == [ModelError] * 2 + [ADKError] * 3


@pytest.mark.parametrize("ending", ["raises", pytest.param("times out", marks=pytest.mark.slow)])
async def test_a_handler_that_fails_after_its_model_call_counts(mode, model, ending):
    @agent("a", "vllm/x", model_config={"endpoint": model.url})
    async def careless(ctx):
        await ctx.run_default()
        if ending == "times out":
            await ctx.complete("/sleep 5")
        raise KeyError("name")

    first, second = await mode.run_many(careless, ["a", "b"], max_tokens=100, timeout=1)
    assert first.result.tokens == {"input": 100, "output": 20}
    assert "budget is spent" in str(second)


async def test_a_team_counts_all_its_members(mode, serve):
    server = serve(billed(0.1))
    team = AgentTeam("pair", "pipeline", [ECHO, Agent("editor")])
    outcomes = await mode.run_many(team, numbers(10), max_cost=0.6)
    assert answers(outcomes[:3]) == numbers(3)
    assert len(server.requests) == 6


@pytest.mark.parametrize("role", ["alone", "sub-agent", "member"])
async def test_a_cost_budget_for_a_local_model_with_no_price_is_refused(mode, model, role):
    config = {"endpoint": model.url}
    agent = Agent("a", "openai/not-on-any-list", model_config=config)
    if role == "member":
        agent = AgentTeam("team", "pipeline", [agent])
    if role == "sub-agent":
        agent = Agent("lead", "vllm/x", tools=[agent.as_tool()], model_config=config)
    with pytest.raises(ConfigurationError, match=r"max_cost.*not-on-any-list"):
        await mode.run_many(agent, ["q"], max_cost=1, runtime=LocalRuntime())
    assert model.requests == []


@pytest.mark.parametrize("provider", ["anthropic", "openai_compat"])
async def test_a_node_that_knows_no_price_is_sent_one_item(mode, serve, path, provider):
    server = serve(billed(0.0, provider))
    for _ in range(2):
        first, *rest = await mode.run_many(ECHO, numbers(50), max_cost=1, checkpoint=path)
        assert first.answer == "0"
        assert {type(error) for error in rest} == {ConfigurationError}
        assert "priced has no known price" in str(rest[0])
    assert len(server.requests) == 1


async def test_a_model_that_reports_no_usage_is_sent_one_item(mode, serve):
    provider = serve(say("ok", usage=None))
    local = Agent("a", "vllm/x", model_config={"endpoint": provider.url})
    first, *rest = await mode.run_many(local, numbers(5), max_tokens=10, runtime=LocalRuntime())
    assert first.answer == "ok"
    assert all("x reports no usage" in str(error) for error in rest)
    assert len(provider.requests) == 1


async def test_a_blocked_query_is_not_taken_for_the_price_of_a_run(mode, node):
    outcomes = await mode.run_many(Agent("guarded"), ["salaries", *numbers(30)], max_tokens=240)
    assert outcomes[0].blocked
    assert sum(isinstance(outcome, RunResult) for outcome in outcomes[1:]) == 2


async def test_a_run_that_broke_off_before_its_usage_stops_nothing(mode):
    lost = ConnectionLostError("dropped")
    lost.result = RunResult("half an answ", cost=None)
    with fake_agents({"echo": lambda call: lost if call.query == "bad" else "fine"}):
        assert answers(await mode.run_many(ECHO, ["bad", "good"], max_cost=1))[1] == "fine"


async def test_an_unknown_cost_suits_a_token_budget_and_the_bar(mode, capsys):
    with fake_agents({"echo": RunResult("ok", cost=None, tokens={"input": 5, "output": 5})}):
        outcomes = await mode.run_many(ECHO, numbers(5), progress=True, max_tokens=20)
    assert [type(outcome) for outcome in outcomes] == [RunResult] * 2 + [ADKError] * 3
    assert "failed=3, cost=unknown" in capsys.readouterr().err


async def test_a_budget_is_refused_for_a_chain_whose_links_report_no_usage(mode, node):
    first, *rest = await mode.run_many(Agent("chained"), numbers(3), max_tokens=10_000)
    assert first.metadata["chain"]["links"]
    assert [type(error) for error in rest] == [ConfigurationError] * 2
    assert "no usage for a chain" in str(rest[0])
