"""The four callbacks fire the same way wherever an agent runs."""

import asyncio
import json
import threading

import pytest

from astromesh_adk import (
    Agent,
    AgentNotFoundError,
    AgentTeam,
    Callbacks,
    ConfigurationError,
    ModelError,
    OutputError,
    RemoteTimeoutError,
    ToolError,
    tool,
)
from astromesh_adk.testing import fake_agents
from tests.support.hosting import Host, deployed, scripted_agent
from tests.support.modes import collect


class Log(Callbacks):
    def __init__(self):
        self.steps, self.results, self.replies, self.errors = [], [], [], []

    def on_step(self, step):
        self.steps.append(step)

    async def on_tool_result(self, tool_name, args, result):
        self.results.append((tool_name, args, result))

    def on_model_call(self, model, messages, response):
        self.replies.append((model, messages, response))

    async def on_error(self, error, context):
        self.errors.append((error, context))


def shout(text: str):
    return text.upper()


def fail():
    raise ToolError("Closed today")


async def test_a_run_with_a_tool(ask, host):
    log, query = Log(), host.call("shout", text="hi")
    result = await ask(query, host.agent(shout), callbacks=log)
    assert log.steps == result.steps
    assert log.results == [("shout", {"text": "hi"}, "HI")]
    assert log.errors == []
    (model, messages, first), (_, _, second) = log.replies
    assert model == "scripted"
    assert messages[-1] == {"role": "user", "content": query}
    assert len(first["tool_calls"]) == 1
    assert second == {
        "content": result.answer,
        "tool_calls": [],
        "tokens": {"input": 100, "output": 20},
        "cost": 0,
    }


async def test_a_tool_that_fails(ask, host):
    log, agent = Log(), host.agent(fail)
    result = await ask(host.call("fail"), agent, callbacks=log)
    [(error, context)] = log.errors
    assert isinstance(error, ToolError)
    assert "Closed today" in str(error)
    assert context == {"agent": agent.name, "session_id": result.session_id, "tool": "fail"}
    assert log.results == []
    assert log.steps == result.steps


async def test_a_nodes_own_tool(ask, node):
    log = Log()
    await ask("/call datetime_now {}", Agent("clock"), callbacks=log)
    [(name, _, observation)] = log.results
    assert name == "datetime_now"
    assert json.loads(observation)["success"] is True
    assert log.steps[0]["observation"] == observation
    assert len(log.replies) == 2


async def test_a_call_at_a_nodes_gate_has_no_result_and_is_no_error(ask, node):
    log = Log()
    assert (await ask("order", Agent("gated"), callbacks=log)).pending
    assert log.results == []
    assert log.errors == []


async def test_a_call_that_needs_approval_has_its_result_once_it_has_run(mode, host):
    log = Log()
    agent = host.agent(tool(shout, requires_approval=True), callbacks=log)
    waiting = await mode.run(agent, host.propose("shout", text="hi"))
    assert log.results == []
    log.steps.clear()
    done = await mode.confirm(agent, waiting)
    assert log.results == [("shout", {"text": "hi"}, "HI")]
    assert log.steps == done.steps


async def test_a_sub_agent(ask, host):
    log, helper = Log(), host.agent()
    await ask(host.ask(helper, "hello"), host.agent(helper.as_tool()), callbacks=log)
    assert [response["content"] for _, _, response in log.replies][1] == "You said: hello"
    assert len(log.replies) == 3
    assert [step["action"] for step in log.steps] == [None, helper.name, None]
    assert [name for name, _, _ in log.results] == [helper.name]


async def test_events_come_in_the_order_in_which_they_happened(ask, host):
    heard = []

    class Order(Callbacks):
        def on_model_call(self, model, messages, response):
            heard.append("model")

        def on_step(self, step):
            heard.append(step["action"] or "answer")

    helper = host.agent(shout)
    query = host.ask(helper, host.call("shout", text="hi"))
    await ask(query, host.agent(helper.as_tool()), callbacks=Order())
    assert heard == ["model", "model", "shout", "model", "answer", helper.name, "model", "answer"]


async def test_a_sub_agents_own_callbacks_hear_only_of_it(ask, host):
    log = Log()
    helper = host.agent(callbacks=log)
    await ask(host.ask(helper, "hello"), host.agent(helper.as_tool()))
    assert [response["content"] for _, _, response in log.replies] == ["You said: hello"]
    assert [step["result"] for step in log.steps] == ["You said: hello"]


async def test_a_deployed_sub_agents_hook_hears_of_the_nodes_tools(ask, node):
    heard = []

    class Clock(Agent):
        def on_tool_call(self, ctx, tool_name, args):
            heard.append((ctx.agent_name, tool_name))

    boss = scripted_agent(node.model, Clock("clock").as_tool())
    with deployed(node, boss):
        await ask(Host.ask(Agent("clock"), "/call datetime_now {}"), boss)
    assert heard == [("clock", "datetime_now")]


async def test_on_error_alone_hears_of_a_nodes_tool(ask, node):
    tools = []
    alarm = type("Alarm", (Callbacks,), {"on_error": lambda *a: tools.append(a[2]["tool"])})
    await ask("/call nothing {}", Agent("clock"), callbacks=alarm())
    assert tools == ["nothing"]


async def test_on_error_hears_of_a_timeout(ask, model):
    log = Log()
    with pytest.raises(RemoteTimeoutError) as caught:
        await ask("/sleep 5", scripted_agent(model), callbacks=log, timeout=0.2)
    assert [error for error, _ in log.errors] == [caught.value]


@pytest.mark.slow
async def test_a_callback_that_hangs_at_the_end_does_not_cost_the_result(mode, caplog):
    class Stuck(Callbacks):
        async def on_step(self, step):
            await asyncio.sleep(600)

    with fake_agents({"a": "Hi"}):
        assert (await mode.run(Agent("a"), "hi", callbacks=Stuck(), timeout=1)).answer == "Hi"
    assert "did not finish in time" in caplog.text


async def test_hooks_and_the_run_share_one_deadline(mode):
    async def pause(*arguments):
        await asyncio.sleep(0.2)

    slow = type("Slow", (Agent,), {"on_before_run": pause, "on_after_run": pause})
    with fake_agents({"a": "Hi"}), pytest.raises(RemoteTimeoutError, match=r"within 0\.3 s"):
        await mode.run(slow("a"), "hi", timeout=0.3)


@pytest.mark.parametrize("pattern", ["pipeline", "parallel"])
async def test_a_teams_members(ask, host, pattern):
    log = Log()
    await ask("hi", AgentTeam("team", pattern, [host.agent(), host.agent()]), callbacks=log)
    assert len(log.replies) == 2
    assert sum(1 for step in log.steps if step.get("result")) == 2


async def test_the_calls_and_the_agents_callbacks_each_fire_once(mode, model):
    both, own, given = Log(), Log(), Log()
    agent = scripted_agent(model, callbacks=[both, own])
    await mode.run(agent, "hi", callbacks=(given, both))
    await mode.run_many(agent, ["a", "b"], callbacks=given)
    assert [len(log.replies) for log in (both, own, given)] == [3, 3, 3]


async def test_what_ends_a_run(ask, host):
    log, agent = Log(), host.agent(shout, max_iterations=1)
    with pytest.raises(ModelError) as caught:
        await ask(host.call("shout", text="hi"), agent, callbacks=log, session_id="s")
    assert log.errors == [(caught.value, {"agent": agent.name, "session_id": "s", "tool": None})]
    assert len(log.results) == 1


async def test_errors_before_and_after_the_run(ask):
    log = Log()
    with fake_agents({"echo": "No JSON"}):
        with pytest.raises(AgentNotFoundError):
            await ask(agent=Agent("nobody"), callbacks=log)
        with pytest.raises(OutputError):
            await ask(output_type=int, callbacks=log)
    assert [type(error) for error, _ in log.errors] == [AgentNotFoundError, OutputError]
    assert [step["result"] for step in log.steps] == ["No JSON"]


async def test_a_callback_can_neither_end_nor_change_the_run(ask, model, caplog):
    class Vandal(Callbacks):
        def on_model_call(self, model, messages, response):
            messages[0].clear()
            raise RuntimeError("oops")

        def on_step(self, step):
            step.clear()

    log = Log()
    query = '/call shout {"text": "hi"}'
    result = await ask(query, scripted_agent(model, shout), callbacks=[Vandal(), log])
    assert result.answer == "The tool said: HI"
    assert result.steps[0]["observation"] == "HI"
    assert len(log.replies) == 2
    assert "Vandal.on_model_call failed" in caplog.text


async def test_a_def_callback_runs_in_the_callers_thread_but_never_on_its_loop(mode, model):
    threads = set()

    class Where(Callbacks):
        def on_step(self, step):
            threads.add(threading.get_ident())

    await collect(mode.stream(scripted_agent(model), "hi", callbacks=Where()))
    assert len(threads) == 1
    assert (threading.get_ident() in threads) == (mode.name == "blocking")


@pytest.mark.parametrize("given", [Log, print, [None], "log"])
async def test_what_is_no_callbacks_object_is_refused(mode, given):
    with fake_agents({}), pytest.raises(ConfigurationError, match="callbacks takes"):
        await mode.run(Agent("a"), "hi", callbacks=given)
    with pytest.raises(ConfigurationError, match="callbacks takes"):
        Agent("a", callbacks=given)
