"""`requires_approval`, locally and on the real node."""

import asyncio
import datetime
import json
import threading
import time

import attrs
import pytest

from astromesh_adk import (
    ADKError,
    Agent,
    AgentTeam,
    Callbacks,
    ConfigurationError,
    LocalRuntime,
    ModelError,
    OutputError,
    PendingCall,
    RemoteTimeoutError,
    RunContext,
    RunResult,
    ToolError,
    disconnect,
    tool,
)
from astromesh_adk.testing import fake_agents
from tests.support.hosting import deployed, scripted_agent
from tests.support.modes import collect
from tests.support.nodes import GATED, ORDER
from tests.support.server import reserved_port


@attrs.define
class Receipt:
    total: int


@pytest.fixture
def writes():
    return []


@pytest.fixture
def refund(writes):
    @tool(requires_approval=True)
    def refund(number: int, ctx: RunContext) -> str:
        """Refunds an order."""
        if number < 0:
            raise ToolError("There is no such order.")
        writes.append((number, ctx.context.get("user")))
        return f"Refunded {number}."

    return refund


async def test_a_call_waits_and_then_runs_once_as_shown(mode, host, refund, writes):
    agent, query = host.agent(refund), host.propose("refund", number=4)
    first = await mode.run(agent, query, context={"user": 7})
    assert first.pending == PendingCall("refund", {"number": 4})
    assert first.proposals == []
    assert writes == []

    from_json = RunResult.from_dict(json.loads(json.dumps(first.to_dict())))
    second = await mode.confirm(agent, from_json, {"user": "somebody else"})
    assert writes == [(4, 7)]
    assert second.steps[0]["observation"] == "Refunded 4."
    assert second.pending is None
    assert second.session_id == first.session_id
    assert "Refunded 4." in second.answer
    assert json.dumps(query) in second.answer

    with pytest.raises(ConfigurationError, match="not pending"):
        await mode.confirm(agent, first)
    assert writes == [(4, 7)]


async def test_a_rejected_call_never_runs(mode, host, refund, writes):
    agent = host.agent(refund)
    first = await mode.run(agent, host.propose("refund", number=4))
    assert "was rejected" in (await mode.reject(agent, first)).answer
    with pytest.raises(ConfigurationError, match="not pending"):
        await mode.confirm(agent, first)
    assert writes == []


async def test_a_stream_ends_with_the_call_and_does_not_show_it_as_done(mode, host, refund):
    query = host.propose("refund", number=4)
    events = await collect(mode.stream(host.agent(refund), query, tool_results=True))
    assert {event.type for event in events} == {"token", "done"}
    assert events[-1].result.pending == PendingCall("refund", {"number": 4})


async def test_clicks_at_once_write_once(mode, host, refund, writes):
    agent = host.agent(refund)
    first = await mode.run(agent, host.propose("refund", number=4))

    async def click():
        try:
            return await mode.confirm(agent, first)
        except ConfigurationError:
            return None

    assert len(list(filter(None, await mode.gather(click() for _ in range(8))))) == 1
    assert len(writes) == 1


async def test_several_calls_are_offered_in_turn(mode, host, refund, writes):
    # From the prompt, the model proposes all three again in every turn.
    prompt = "".join(host.propose("refund", number=number) for number in (1, 2, 3))
    agent = host.agent(refund, system_prompt=prompt)
    result, shown = await mode.run(agent, "Refund them all"), []
    for answer in (mode.confirm, mode.reject, mode.confirm):
        shown.append(result.pending.arguments["number"])
        result = await answer(agent, result)
    assert shown == [1, 2, 3]
    assert writes == [(1, None), (3, None)]
    assert result.pending is None
    assert "Refunded 1." in host.node.model.requests[-1]["messages"][1]["content"]


async def test_a_run_that_times_out_does_not_list_a_waiting_call_as_a_proposal(mode, model, refund):
    async def stall() -> None:
        await asyncio.sleep(30)

    agent = scripted_agent(model, refund, stall)
    with pytest.raises(RemoteTimeoutError) as caught:
        await mode.run(agent, '/call refund {"number": 1}\n/call stall {}', timeout=1)
    assert caught.value.result.tokens["input"] == 100
    assert caught.value.result.proposals == []


async def test_a_cancelled_confirm_keeps_the_calls_behind_it(mode, host, refund, writes):
    @tool(requires_approval=True)
    def stall() -> None:
        writes.append("stall")
        if mode.name == "blocking":
            raise KeyboardInterrupt
        task.get_loop().call_soon_threadsafe(task.cancel)
        time.sleep(0.2)

    agent, task = host.agent(stall, refund), mode.name == "async" and asyncio.current_task()
    first = await mode.run(agent, host.propose("stall") + host.propose("refund", number=2))
    with pytest.raises((KeyboardInterrupt, asyncio.CancelledError)):
        await mode.confirm(agent, first)
    if task:
        task.uncancel()
    with pytest.raises(ConfigurationError, match="cancelled") as again:
        await mode.confirm(agent, first)
    with pytest.raises(ConfigurationError, match="not pending"):
        await mode.confirm(agent, first)
    await mode.confirm(agent, again.value.result)
    assert writes == ["stall", (2, None)]
    assert "stall {} was approved, and may have run" in str(host.node.model.requests[-1])


@pytest.mark.parametrize("in_team", [False, True])
def test_tools_keep_the_users_query_and_session_across_an_approval(host, in_team):
    seen = []

    def look(ctx: RunContext) -> None:
        seen.append((ctx.query, ctx.session_id))

    approved = tool(name="approved", requires_approval=True)(look)
    agent = host.agent(look, approved, system_prompt=host.call("look") + host.propose("approved"))
    if in_team:
        agent = AgentTeam("desk", agents=[agent], pattern="pipeline")
    agent.confirm_sync(agent.run_sync("Go", "chat 1"))
    assert seen == [("Go", "chat 1")] * 3


def test_a_store_that_fails_after_the_tool_says_what_has_run(host, monkeypatch):
    @tool(requires_approval=True)
    def refund(number: int) -> str:
        monkeypatch.setenv("ASTROMESH_STORE", f"redis://127.0.0.1:{reserved_port()}")
        return "Refunded."

    agent = host.agent(refund)
    first = agent.run_sync(host.propose("refund", number=1) + host.propose("refund", number=2))
    with pytest.raises(ADKError, match=r"steps in error\.result have run") as caught:
        agent.confirm_sync(first)
    assert caught.value.result.steps[0]["observation"] == "Refunded."


def test_the_agent_is_reminded_of_what_it_has_done_already(host, refund):
    def open_ticket(topic: str) -> None:
        raise KeyError("token=SECRET")

    agent = host.agent(refund, open_ticket)
    query = host.call("open_ticket", topic="cup") + host.propose("refund", number=4) + "/say Wait."
    told = agent.confirm_sync(agent.run_sync(query)).answer
    assert told.endswith('already called: open_ticket {"topic": "cup"}\nYou last said: "Wait."')
    assert "SECRET" not in told


@pytest.mark.parametrize("word", ["si", "ok", "yes"])
def test_no_typed_word_approves(host, refund, writes, word):
    agent = host.agent(refund, system_prompt=host.propose("refund", number=4))
    assert agent.run_sync(word, agent.run_sync("Refund it").session_id).pending
    assert writes == []


def test_a_changed_result_runs_nothing_and_loses_nothing(host, refund, writes):
    agent, other = host.agent(refund), host.agent(refund)
    first = agent.run_sync(host.propose("refund", number=4))
    changed = attrs.evolve(first.pending, arguments={"number": 400})
    for answerer, result, reason in [
        (agent, attrs.evolve(first, pending=changed), "was changed"),
        (agent, attrs.evolve(first, session_id="another"), "not pending"),
        (other, first, "not pending"),
        (Agent(agent.name), first, "full definition"),
        (agent, first.to_dict(), "from_dict"),
        (agent, attrs.evolve(first, pending=None), "no pending call"),
    ]:
        with pytest.raises(ConfigurationError, match=reason):
            answerer.confirm_sync(result)
    assert writes == []
    agent.confirm_sync(first)
    assert writes == [(4, None)]


async def test_no_tool_and_no_agent_can_approve(mode, host, refund, writes):
    def approve() -> str:
        return agent.confirm_sync(first, origin="human").answer

    def go_around(ctx: RunContext) -> object:
        return ctx.call_tool("refund", {"number": 5})

    agent = host.agent(refund, approve, go_around)
    first = await mode.run(agent, host.propose("refund", number=4))
    result = await mode.run(agent, host.call("approve") + host.call("go_around"))
    assert "ConfigurationError" in result.steps[0]["observation"]
    with pytest.raises(ConfigurationError, match="Only a person"):
        await mode.confirm(agent, first, origin="agent")
    assert writes == []


def test_the_endpoint_never_runs_one(on_node, refund, writes):
    agent = on_node.agent(refund, tool(name="other")(lambda: None))
    assert "HTTP 403" in agent.run_sync(on_node.call("refund", number=4)).answer
    assert writes == []


async def test_a_sub_agents_call_reaches_the_caller(mode, host, refund, writes):
    clerk = host.agent(refund)
    middle = host.agent(clerk.as_tool())
    namesake = tool(name="refund", requires_approval=True)(lambda number: writes.append("wrong"))
    boss = host.agent(middle.as_tool(), namesake)
    query = host.ask(middle, host.ask(clerk, host.propose("refund", number=4)))
    first = await mode.run(boss, query, context={"user": 7})
    assert first.pending == PendingCall("refund", {"number": 4})
    await mode.confirm(boss, first)
    assert writes == [(4, 7)]


async def test_a_local_agent_offers_the_call_of_a_sub_agent_on_a_node(mode, node, refund, writes):
    clerk = scripted_agent(node.model, refund)
    boss = scripted_agent(node.model, clerk.as_tool())
    clerk.bind(node.url)
    disconnect()
    query = f"/call {clerk.name} " + json.dumps({"query": '/call app_refund {"number": 4}'})
    with deployed(node, clerk):
        await mode.confirm(boss, await mode.run(boss, query, context={"user": 7}))
    assert writes == [(4, 7)]


async def test_a_local_agent_offers_what_a_sub_agents_gate_holds(mode, node, erp):
    (gated := Agent("gated")).bind(node.url)
    disconnect()
    boss, before = scripted_agent(node.model, gated.as_tool()), len(erp.requests)
    first = await mode.run(boss, '/call gated {"query": "Order two"}')
    assert first.pending == PendingCall("http_post", {"path": "/orders", "body": {"qty": 2}})
    assert len(erp.requests) == before
    second = await mode.confirm(boss, first)
    assert [request.json for request in erp.requests[before:]] == [{"qty": 2}]
    assert second.tokens["input"] == 300


async def test_the_nodes_gate_and_a_python_tool_take_turns(mode, on_node, erp, refund, writes):
    prompt = f"{on_node.propose('refund', number=4)}{ORDER}"
    agent, before = on_node.agent(refund, *GATED["tools"], system_prompt=prompt), len(erp.requests)
    first = await mode.run(agent, "Do both")
    assert first.pending.tool == "http_post"
    second = await mode.confirm(agent, first)
    assert len(erp.requests) == before + 1
    assert second.pending == PendingCall("refund", {"number": 4})
    await mode.confirm(agent, second)
    assert writes == [(4, None)]


async def test_a_call_behind_the_gate_survives_a_gate_that_moved_on(mode, on_node, refund, writes):
    agent = on_node.agent(refund, *GATED["tools"])
    first = await mode.run(agent, f"{on_node.propose('refund', number=4)}{ORDER}")
    await mode.run(agent, "Another tab speaks", first.session_id)
    with pytest.raises(ConfigurationError, match="another turn") as caught:
        await mode.confirm(agent, first)
    await mode.confirm(agent, caught.value.result)
    assert writes == [(4, None)]


@pytest.mark.parametrize("as_tool", [False, True])
async def test_a_team_members_call_reaches_the_caller(mode, host, refund, writes, as_tool):
    member = host.agent(refund, system_prompt=host.propose("refund", number=4))
    asked, options = AgentTeam("desk", agents=[member], pattern="pipeline"), {}
    if as_tool:
        member.bind(host.node.url if host.on_node else None)
        asked, options = (
            scripted_agent(host.node.model, asked.as_tool()),
            {"runtime": LocalRuntime()},
        )
    first = await mode.run(asked, '/call desk {"query": "Go"}', context={"user": 7}, **options)
    assert first.pending == PendingCall("refund", {"number": 4})
    assert (await mode.confirm(asked, first, **options)).pending is None
    assert writes == [(4, 7)]


def test_a_run_that_does_not_finish_offers_nothing(host, refund):
    with pytest.raises(ModelError) as caught:
        host.agent(refund, max_iterations=2).run_sync(host.propose("refund", number=4) + "/loop")
    assert caught.value.result.pending is None
    assert caught.value.result.proposals == []


def test_the_agents_guard_sees_an_approved_call(host, refund, writes):
    def guard(ctx, name, arguments):
        raise ToolError(f"{name} is closed to {ctx.context['user']}.")

    agent = host.agent(refund)
    first = agent.run_sync(host.propose("refund", number=4), context={"user": 7})
    agent.on_tool_call = guard
    assert "refund is closed to 7." in agent.confirm_sync(first).answer
    assert writes == []


async def test_a_tool_that_fails_is_reported_to_the_agent(mode, host, refund):
    agent = host.agent(refund)
    result = await mode.confirm(agent, await mode.run(agent, host.propose("refund", number=-1)))
    assert "failed with" in result.answer
    assert "There is no such order." in result.answer


async def test_a_failed_reply_keeps_the_tools_result_and_the_next_call(mode, host, refund, writes):
    agent = host.agent(refund)
    query = host.propose("refund", number=1) + host.propose("refund", number=2)
    first = await mode.run(agent, query)
    with (
        fake_agents({agent.name: ConnectionError("the model is down")}),
        pytest.raises(ADKError, match=r"'refund' has run.*the model is down") as caught,
    ):
        await mode.confirm(agent, first)
    assert caught.value.result.steps[0]["observation"] == "Refunded 1."
    await mode.confirm(agent, caught.value.result)
    assert writes == [(1, None), (2, None)]


def test_a_reply_that_does_not_fit_the_output_type_says_that_the_tool_has_run(host, refund):
    agent = host.agent(refund)
    first = agent.run_sync(host.propose("refund", number=4))
    with pytest.raises(OutputError, match="approved call has run") as caught:
        agent.confirm_sync(first, output_type=Receipt)
    assert caught.value.result.steps[0]["observation"] == "Refunded 4."


async def test_the_deadline_covers_the_tool(mode, model):
    slow = tool(name="slow", requires_approval=True)(lambda: threading.Event().wait(0.3))
    agent = scripted_agent(model, slow)
    first = await mode.run(agent, "/call slow {}")
    with pytest.raises(ADKError, match="may have run") as caught:
        await mode.confirm(agent, first, timeout=0.05)
    assert isinstance(caught.value.__cause__, RemoteTimeoutError)


@pytest.mark.parametrize("kind", [{"requires_approval": True}, {"mode": "propose"}])
async def test_a_call_that_the_tool_would_refuse_is_never_shown(mode, host, kind):
    def book(day: datetime.date) -> None: ...

    agent, query = host.agent(tool(**kind)(book)), host.propose("book", day="2027-02-30")
    if host.on_node:  # which takes any text for a date, and tells its model that all is well
        with pytest.raises(ModelError, match="bad arguments for the tool 'book'") as caught:
            await mode.run(agent, query)
        result = caught.value.result
    else:
        result = await mode.run(agent, query)
    assert result.pending is None
    assert result.proposals == []


def test_a_proposal_is_only_listed(host, writes):
    agent = host.agent(tool(name="Send-Mail", mode="propose")(lambda to: writes.append(to)))
    result = agent.run_sync(host.propose("send_mail" if host.on_node else "Send-Mail", to="Ada"))
    assert result.pending is None
    assert [(p.tool, p.target, p.arguments) for p in result.proposals] == [
        ("Send-Mail", agent.name, {"to": "Ada"})
    ]
    assert writes == []


def test_a_context_that_cannot_be_stored_is_refused_before_the_run(model, refund):
    with pytest.raises(ConfigurationError, match=r"stored with its context.*context\['user'\]"):
        scripted_agent(model, refund).run_sync("hi", context={"user": object()})
    assert model.requests == []


def test_the_answer_goes_where_the_run_went(node, refund, writes):
    agent, runtime = scripted_agent(node.model, refund), LocalRuntime()
    first = agent.run_sync('/call refund {"number": 4}', runtime=runtime)
    with pytest.raises(ConfigurationError, match="ran locally"):
        agent.confirm_sync(first)
    agent.confirm_sync(first, runtime=runtime)
    assert writes == [(4, None)]


async def test_a_fake_agents_pending_call_runs_the_real_tool(mode, refund, writes):
    agent = Agent("support", tools=[refund])
    asking = RunResult("Shall I?", pending=PendingCall("refund", {"number": 4}))
    with fake_agents({"support": asking}) as fake:
        first = await mode.run(agent, "Refund it", context={"user": 7})
        fake.answers["support"] = "Done."
        assert (await mode.confirm(agent, first)).answer == "Done."
    assert writes == [(4, 7)]


def test_callbacks_hear_of_the_approved_call_once(host, refund):
    class Listener(Callbacks):
        heard = []

        def on_step(self, step):
            self.heard.append(step["action"])

    agent = host.agent(refund)
    agent.confirm_sync(agent.run_sync(host.propose("refund", number=4)), callbacks=[Listener()])
    assert Listener.heard == ["refund", None]
