"""The sessions of a job that is resumed."""

import pytest

from astromesh_adk import Agent, AgentTeam, LocalRuntime
from tests.batches.gateways import answers, by_query, queries_of, refuse
from tests.support.server import echo

GUARDRAILS = {
    "input": [
        {"type": "pii_detection", "action": "redact"},
        {"type": "topic_filter", "action": "block", "blocked_topics": ["salaries"]},
    ]
}


def turns(*queries, session="one"):
    return [{"query": query, "session_id": session} for query in queries]


def remembering(model):
    config = {"endpoint": model.url}
    return Agent("a", "vllm/x", memory="in_memory", guardrails=GUARDRAILS, model_config=config)


@pytest.mark.parametrize("is_new_process", [False, True])
async def test_a_local_agent_remembers_the_turns_before_the_stop(mode, model, path, is_new_process):
    agent, runtime = remembering(model), LocalRuntime()
    items = turns("I am ada@example.com", "salaries", "yes", "yes", "Who am I?")
    await mode.run_many(agent, items, runtime=LocalRuntime())
    without_a_stop = model.requests[-1]["messages"]
    await mode.run_many(agent, items[:-1], checkpoint=path, runtime=runtime)
    runtime = LocalRuntime() if is_new_process else runtime
    await mode.run_many(agent, items, checkpoint=path, runtime=runtime)
    assert model.requests[-1]["messages"] == without_a_stop
    assert len(model.requests) == 8


async def test_a_team_does_not_go_on_with_a_session_that_it_has_forgotten(mode, model, path):
    team = AgentTeam("team", "pipeline", [remembering(model)])
    await mode.run_many(team, turns("a"), checkpoint=path, runtime=LocalRuntime())
    items = turns("a", "b") + turns("c", session="two")
    a, b, c = await mode.run_many(team, items, checkpoint=path, runtime=LocalRuntime())
    assert answers([a, c]) == ["You said: a", "You said: c"]
    assert "no longer remembers" in str(b)


async def test_a_turn_that_did_not_start_is_not_overtaken(mode, serve, path):
    server = serve(by_query(b=refuse(429, Retry_After=3600)))
    items = turns("a", "b", "c") + turns("other", session="two")
    *_, c, other = await mode.run_many(Agent("echo"), items, 1, checkpoint=path)
    assert "Not sent, because an earlier item of its session did not start" in str(c)
    assert other.answer == "other"
    server.handler = echo
    await mode.run_many(Agent("echo"), items, checkpoint=path)
    assert queries_of(server) == ["a", "b", "other", "b", "c"]


async def test_a_turn_that_can_never_succeed_does_not_hold_up_its_session(mode, model, path):
    items = turns("/fail 400", "b")
    _, b = await mode.run_many(remembering(model), items, checkpoint=path)
    assert b.answer == "You said: b"
