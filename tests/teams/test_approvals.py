"""A member's pending calls and proposals reach the caller, and only a person answers them."""

import pytest

from astromesh_adk import (
    Agent,
    AgentTeam,
    ConfigurationError,
    PendingCall,
    RunResult,
    agent,
    disconnect,
    tool,
)


def says(text):
    return agent("talker")(lambda ctx: text)


@pytest.fixture
def paid():
    return []


@pytest.fixture
def payer(local, paid):
    @tool(requires_approval=True)
    def pay(cents: int) -> str:
        paid.append(cents)
        return "paid"

    def payer(name, cents):
        return local(name, f'/call pay {{"cents": {cents}}}\n/say {name} has spoken', tools=[pay])

    return payer


@pytest.fixture
def on_node(node, erp):
    disconnect()
    erp.requests.clear()

    def on_node(name):
        (handle := Agent(name)).bind(node.url)
        return handle

    return on_node


async def test_a_pipeline_waits_for_the_answer_and_then_goes_on(mode, ask, payer, paid):
    after = agent("after")(lambda ctx: f"{ctx.query}, for {ctx.context['user']}")
    team = AgentTeam("t", "pipeline", [says("go"), payer("a", 5), after])
    asked = await ask("hi", team, context={"user": "ada"})
    assert asked.pending == PendingCall("pay", {"cents": 5})
    assert [step["agent"] for step in asked.steps] == ["talker", "a"]
    done = await mode.confirm(team, RunResult.from_dict(asked.to_dict()))
    assert done.answer == "a has spoken, for ada"
    assert done.pending is None
    with pytest.raises(ConfigurationError, match="not pending"):
        await mode.confirm(team, asked)
    assert paid == [5]


async def test_the_calls_of_nested_parallel_members_are_offered_in_turn(mode, payer, paid):
    inner = AgentTeam("inner", "parallel", [payer("a", 1), says("idle"), payer("b", 2)])
    team = AgentTeam("t", "pipeline", [inner, agent("end")(lambda ctx: ctx.query.upper())])
    first = await mode.run(team, "hi")
    second = await mode.reject(team, first)
    assert [first.pending.arguments, second.pending.arguments] == [{"cents": 1}, {"cents": 2}]
    done = await mode.confirm(team, second)
    assert done.answer == "## A\nA HAS SPOKEN\n\n## TALKER\nIDLE\n\n## B\nB HAS SPOKEN"
    assert paid == [2]


async def test_a_double_click_runs_the_call_once(mode, payer, paid):
    team = AgentTeam("t", "pipeline", [payer("a", 5)])
    asked = await mode.run(team, "hi")

    async def click():
        try:
            return await mode.confirm(team, asked)
        except ConfigurationError:
            return None

    assert sum(each is not None for each in await mode.gather(click() for _ in range(4))) == 1
    assert paid == [5]


@pytest.mark.parametrize("pattern", ["supervisor", "swarm"])
async def test_a_workers_call_reaches_the_caller(mode, local, payer, paid, pattern):
    lead, worker = local("lead"), payer("a", 5)
    members = {"supervisor": lead, "workers": [worker]}
    team = AgentTeam(
        "t", pattern, **({"agents": [lead, worker]} if pattern == "swarm" else members)
    )
    asked = await mode.run(team, '/call a {"query": "go"}')
    assert asked.pending == PendingCall("pay", {"cents": 5})
    done = await mode.confirm(team, asked)
    assert "a has spoken" in done.answer
    assert done.pending is None
    assert paid == [5]


async def test_a_team_that_is_a_tool_has_its_call_offered(mode, local, payer, paid):
    boss = local("boss", tools=[AgentTeam("crew", "pipeline", [payer("a", 5)]).as_tool()])
    asked = await mode.run(boss, '/call crew {"query": "go"}')
    assert asked.pending == PendingCall("pay", {"cents": 5})
    await mode.confirm(boss, asked)
    assert paid == [5]


async def test_a_call_is_answered_only_in_its_own_session_and_team(mode, payer, paid):
    member = payer("a", 5)
    team = AgentTeam("t", "pipeline", [member])
    asked = await mode.run(team, "hi")
    for wrong in (AgentTeam("u", "pipeline", [member]), AgentTeam("t", "pipeline", [says("x")])):
        with pytest.raises(ConfigurationError):
            await mode.confirm(wrong, asked)
    with pytest.raises(ConfigurationError):
        await mode.confirm(team, RunResult.from_dict(asked.to_dict() | {"session_id": "other"}))
    assert paid == []


async def test_a_nodes_gate_is_answered_through_the_team(mode, ask, on_node, erp):
    team = AgentTeam("t", "parallel", [on_node("gated"), on_node("echo"), on_node("gated")])
    first = await ask("hi", team)
    assert first.pending == PendingCall("http_post", {"path": "/orders", "body": {"qty": 2}})
    second = await mode.confirm(team, first)
    assert (await mode.confirm(team, second)).pending is None
    assert len(erp.requests) == 2


@pytest.mark.parametrize("word", ["si", " OK\n", "Sí"])
async def test_no_members_text_is_a_persons_yes(ask, on_node, erp, word):
    team = AgentTeam("t", "pipeline", [says(word), on_node("gated")])
    first = await ask("hi", team)
    second = await ask("hi", team, session_id=first.session_id)
    assert first.pending == second.pending == PendingCall("http_post", first.pending.arguments)
    assert erp.requests == []


async def test_a_later_member_on_a_node_can_propose_for_a_person(ask, on_node):
    team = AgentTeam("t", "pipeline", [says('/call shop_refund {"order": 7}'), on_node("proposer")])
    [proposal] = (await ask("hi", team)).proposals
    assert proposal.arguments == {"order": 7}
    assert proposal.via == "proposer"
    assert (await ask("hi", team, origin="agent")).proposals == []
