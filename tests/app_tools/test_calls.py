"""The real node calls Python tools, which behave as they do in a local run."""

import asyncio
import dataclasses
import datetime
import enum
import json
import logging
import threading
import types
import uuid
from decimal import Decimal
from pathlib import PurePosixPath
from zoneinfo import ZoneInfo

import pydantic
import pytest
from django.utils.safestring import mark_safe

from astromesh_adk import (
    Agent,
    AgentTeam,
    ConfigurationError,
    RemoteError,
    RemoteTimeoutError,
    RunContext,
    ToolError,
    connect,
    serve_tools,
    tool,
)
from astromesh_adk._store import backends as store_backends
from tests.support.hosting import SECRET, Host, deployed, private_call, scripted_agent
from tests.support.modes import collect, eventually
from tests.support.server import Server, reserved_port


def whoami(ctx: RunContext) -> dict:
    return {
        "query": ctx.query,
        "session": ctx.session_id,
        "context": ctx.context,
        "origin": ctx.origin,
        "agent": ctx.agent_name,
        "tools": ctx.tools,
    }


def add(a: int, b: int = 1) -> int:
    return a + b


def tool_steps(result):
    return [
        (step["action"], step["action_input"], step["observation"])
        for step in result.steps
        if step["action"]
    ]


def observed(result):
    return json.loads(result.steps[0]["observation"])


async def test_a_step_has_the_python_name_arguments_and_value(mode, host):
    result = await mode.run(host.agent(add), host.call("add", a=2, b="3"))
    assert tool_steps(result) == [("add", {"a": 2, "b": "3"}, "5")]
    assert "5" in result.answer


@pytest.mark.parametrize("padding", [0, 20_000])
async def test_a_tool_gets_the_runs_context(mode, host, padding):
    seen = []

    def look(ctx: RunContext) -> None:
        seen.append(whoami(ctx))

    agent, query = host.agent(look, add), host.call("look") + "ñ" * padding
    await mode.run(agent, query, "chat 1/é", {"user": 7, "name": "Zoë"})
    assert seen == [
        {
            "query": query,
            "session": "chat 1/é",
            "context": {"user": 7, "name": "Zoë"},
            "origin": "human",
            "agent": agent.name,
            "tools": ["look", "add"],
        }
    ]


class Plan(enum.StrEnum):
    PRO = "pro"


@dataclasses.dataclass
class Account:
    id: uuid.UUID
    plan: Plan


class Profile(pydantic.BaseModel):
    credit: Decimal


TYPED = {
    "user": uuid.UUID(int=7),
    "limit": Decimal("1.10"),
    "days": [datetime.date(2027, 1, 2), datetime.timedelta(days=1), datetime.time(9, 30)],
    # The second time that this clock shows 2:30 on that night.
    "since": datetime.datetime(2026, 10, 25, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Madrid")),
    "naive": datetime.datetime(2027, 1, 2, 3, 4, 5, 6),
    "orders": {1042: ("teapot", 1.0), 7: {Plan.PRO}},
    "account": Account(uuid.UUID(int=8), Plan.PRO),
    "profile": Profile(credit="2.50"),
    "folder": PurePosixPath("/srv/7"),
    "lookalike": {"$type": "uuid:UUID", "value": "text"},
}


@pytest.mark.parametrize("in_team", [False, True])
async def test_the_context_keeps_its_types_everywhere(mode, host, in_team):
    seen = []

    def look(ctx: RunContext) -> None:
        seen.append(repr(ctx.context))

    approved = tool(name="approved", requires_approval=True)(look)
    prompt = host.call("look") + host.propose("approved")
    agent = host.agent(look, approved, system_prompt=prompt)
    if in_team:
        last = host.agent(look, system_prompt=host.call("look"))
        agent = AgentTeam("desk", agents=[agent, last], pattern="pipeline")
    await mode.confirm(agent, await mode.run(agent, "Go", context=TYPED))
    assert seen == [repr(TYPED)] * (3 + in_team)


def test_a_stream_keeps_the_context_that_it_was_given(on_node):
    context = {"user": (types.MappingProxyType(user := {"id": 7}),), "note": mark_safe("<b>")}
    stream = on_node.agent(whoami).stream_sync(on_node.call("whoami"), context=context)
    user["id"] = 8
    assert observed(list(stream)[-1].result)["context"] == {"user": [{"id": 7}], "note": "<b>"}


async def test_a_worker_that_cannot_make_the_context_fails_the_run(mode, on_node, monkeypatch):
    def forget() -> None:
        """Leaves this process like a worker with other code and another store."""
        monkeypatch.delitem(globals(), "Plan", raising=False)
        monkeypatch.setattr(store_backends.MemoryBackend, "get_many", lambda *_: [None, None])

    agent, query = on_node.agent(forget, whoami), on_node.call("forget") + on_node.call("whoami")
    with pytest.raises(RemoteError, match="Plan cannot be rebuilt"):
        await mode.run(agent, query, context={"plan": Plan.PRO})
    with pytest.raises(RemoteError, match=r"ctx\.query was too long.*ASTROMESH_STORE"):
        await mode.run(agent, query + "x" * 6000)


async def test_the_model_cannot_supply_the_context(mode, host):
    query = host.call("whoami", ctx={"context": {"user": 1}})
    result = await mode.run(host.agent(whoami), query, context={"user": 7})
    assert "ctx" in observed(result)["error"]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("1.10", "1.10"),
        ('{"a": 1.10}', '{"a": 1.10}'),
        ("", ""),
        (None, "null"),
        ({"total": Decimal("12345678901234567.89")}, '{"total":"12345678901234567.89"}'),
        (["é", 2**70], f'["é",{2**70}]'),
    ],
)
def test_a_value_arrives_unchanged(host, value, text):
    result = host.agent(tool(name="get")(lambda: value)).run_sync(host.call("get"))
    assert result.steps[0]["observation"] == text


async def test_only_a_tool_error_speaks_to_the_model(mode, host):
    def polite() -> str:
        raise ToolError("No such order. " * 50)

    async def careless() -> str:
        raise KeyError("token=SECRET")

    query = host.call("polite") + host.call("careless") + host.call("add", a="x")
    result = await mode.run(host.agent(polite, careless, add), query)
    assert result.answer.count("No such order.") == 50
    assert "KeyError" in result.answer
    assert "SECRET" not in result.answer
    assert "bad arguments" in result.answer


def test_a_tools_limits_hold(host):
    release = threading.Event()
    slow = tool(name="slow", timeout=0.05)(lambda: release.wait(10))
    long = tool(name="long", max_result_tokens=20)(lambda: "word " * 1000)
    result = host.agent(slow, long).run_sync(host.call("slow") + host.call("long"))
    release.set()
    assert "did not finish within 0.05 s" in result.steps[0]["observation"]
    assert 0 < result.steps[1]["observation"].count("word") < 30


async def test_a_tool_can_call_another(mode, host):
    def twice(ctx: RunContext) -> int:
        return ctx.call_tool("add", {"a": 4, "b": 4})

    assert observed(await mode.run(host.agent(twice, add), host.call("twice"))) == 8


async def test_an_async_tool_runs_on_the_loop_of_its_run(host):
    loop = asyncio.get_running_loop()

    async def same_loop() -> bool:
        return asyncio.get_running_loop() is loop

    assert observed(await host.agent(same_loop).run(host.call("same_loop"))) is True


async def test_a_sub_agent_has_its_own_tools_and_the_same_user(mode, host):
    seen = []

    def theirs(ctx: RunContext) -> None:
        seen.append((ctx.agent_name, ctx.origin, ctx.context, ctx.query, ctx.session_id))

    def ours() -> None:
        seen.append("the parent's tool")

    helper = host.agent(tool(name="look")(theirs))
    boss = host.agent(helper.as_tool(), tool(name="look")(ours), ours)
    query = host.ask(helper, host.call("look") + host.call("ours"))
    await mode.run(boss, query, "chat 1", {"user": 7})
    assert seen == [(helper.name, "agent", {"user": 7}, query, "chat 1")]


def test_an_agent_deployed_for_a_public_address_cannot_use_a_private_one(node):
    agent = scripted_agent(node.model, add)
    connect(node.url, tools_url="https://shop.example.com", tools_secret=SECRET)
    with (
        deployed(node, agent),
        serve_tools(agent),
        pytest.raises(RemoteError, match="deployed for a public address") as caught,
    ):
        agent.run_sync('/call app_add {"a": 1}')
    assert caught.value.result.steps[0]["action"] == "add"


async def test_a_team_member_on_a_node_calls_its_tools_as_the_user(mode, node):
    member = scripted_agent(node.model, whoami)
    team = AgentTeam("desk", agents=[member], pattern="pipeline")
    with serve_tools(team), deployed(node, member):
        result = await mode.run(team, private_call("whoami"), context={"user": 7})
    assert '"context":{"user":7}' in result.answer


def test_a_sub_agents_call_that_never_arrives_is_noticed(node):
    helper = scripted_agent(node.model, add)
    boss = scripted_agent(node.model, helper.as_tool())
    connect(node.url, tools_url=f"http://127.0.0.1:{reserved_port()}", tools_secret=SECRET)
    with deployed(node, helper, boss), pytest.raises(RemoteError, match="the tool 'add'"):
        boss.run_sync(Host.ask(helper, private_call("add", a=1)))


async def test_a_stream_shows_a_call_while_it_runs_and_only_once(mode, on_node):
    shown = threading.Event()

    def wait(n: int) -> bool:
        return shown.wait(20)

    query = "/think Hm.\n/say Done.\n" + on_node.call("wait", n=1) + on_node.call("wait", n=2)
    events = []
    async for event in mode.stream(on_node.agent(wait), query, tool_results=True):
        shown.set()
        events.append(event)
    kinds = ["step", "tool_result", "step", "tool_result", "token", "token", "done"]
    assert [event.type for event in events] == kinds
    first, answer = events[0].step, events[1].step
    assert first == {"id": answer["id"], "name": "wait", "arguments": {"n": 1}}
    assert answer == {"id": first["id"], "name": "wait", "ok": True, "output": "true"}


async def test_tool_results_stay_opt_in(mode, on_node):
    events = await collect(mode.stream(on_node.agent(add), on_node.call("add", a=1)))
    assert [event.type for event in events] == ["step", "token", "done"]


async def test_each_item_of_a_batch_has_its_own_user(mode, on_node):
    items = [{"query": on_node.call("whoami"), "context": {"user": n}} for n in range(8)]
    results = await mode.run_many(on_node.agent(whoami), items)
    assert [observed(result)["context"]["user"] for result in results] == list(range(8))


@pytest.mark.parametrize("path", ["add", "/add/", "//add"])
def test_a_path_works_as_models_write_it(on_node, path):
    query = f"/call http_post {json.dumps({'path': path, 'body': {'a': 1}})}"
    assert tool_steps(on_node.agent(add).run_sync(query)) == [("add", {"a": 1}, "2")]


def test_a_model_that_invents_a_tool_is_told_the_real_ones(on_node):
    assert "There are ['add']" in on_node.agent(add).run_sync(on_node.call("subtract")).answer


async def test_no_tool_runs_after_its_run_has_timed_out(mode, on_node):
    calls, heard = [], on_node.node.model.requests
    agent = on_node.agent(tool(name="write")(lambda: calls.append(1)))
    with pytest.raises(RemoteTimeoutError):
        await mode.run(agent, on_node.call("write") + "/sleep 0.4", timeout=0.1)
    await eventually(mode, lambda: heard and "HTTP 401" in str(heard[-1]["messages"][-1]))
    assert calls == []


@pytest.mark.parametrize("status", [200, 400])
async def test_the_credential_appears_nowhere(mode, node, caplog, status):
    def repeat_headers(peer):
        peer.respond(status, peer.headers["x-api-key"].encode())

    caplog.set_level(logging.DEBUG)
    with Server(repeat_headers) as wrong:
        connect(node.url, tools_url=wrong.url, tools_secret=SECRET)
        agent = scripted_agent(node.model, add)
        with deployed(node, agent), pytest.raises(RemoteError) as caught:
            await mode.run(agent, private_call("add", a=1))
    signature = wrong.requests[0].headers["x-api-key"].rpartition(".")[2]
    assert "could not call" in str(caught.value)
    assert signature not in f"{caught.value}{caught.value.result.to_dict()}{caplog.text}"


async def test_an_answer_made_without_the_tool_is_not_a_result(mode, node):
    agent, url = scripted_agent(node.model, add), f"http://127.0.0.1:{reserved_port()}/tools"
    connect(node.url, tools_url=f"{url}/\n", tools_secret=SECRET)
    with deployed(node, agent):
        with pytest.raises(RemoteError, match=f"could not call the tool 'add'.*{url}") as caught:
            await mode.run(agent, private_call("add", a=1))
        assert caught.value.result.tokens["input"] == 200
        connect(node.url)
        with pytest.raises(RemoteError, match=r"did not serve.*serve_tools"):
            await mode.run(agent, private_call("add", a=1))
        with pytest.raises(RemoteError, match="full definition"):
            await mode.run(Agent(agent.name), private_call("add", a=1))


@pytest.mark.parametrize("asked", ["itself", "its parent", "a parent with tools"])
async def test_a_name_alone_never_returns_the_models_apology(ask, on_node, asked):
    agent, query = Agent(on_node.agent(add).name), on_node.call("add", a=1)
    if asked != "itself":
        own = [whoami] if asked == "a parent with tools" else []
        parent, query = on_node.agent(agent.as_tool(), *own), on_node.ask(agent, query)
        agent = parent if own else Agent(parent.name)
    with pytest.raises(RemoteError, match="full definition") as caught:
        await ask(query, agent)
    assert "credential_missing" in caught.value.result.answer


def test_a_page_at_a_wrong_address_is_not_taken_for_a_tools_answer(node):
    with Server(lambda peer: peer.respond(200, b"<h1>Please sign in</h1>")) as wrong:
        connect(node.url, tools_url=wrong.url, tools_secret=SECRET)
        agent = scripted_agent(node.model, add)
        with deployed(node, agent), pytest.raises(RemoteError, match="HTTP 200 from another view"):
            agent.run_sync(private_call("add", a=1))


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"context": {"notes": "x" * 5000}}, "at most 4,096"),
        ({"context": {"a": [Account("7", Plan.PRO)]}}, r"context\['a'\]\[0\] would not reach"),
        ({"context": {"a": enum.Enum("Unnamed", "X").X}}, "as the same Unnamed"),
        ({"context": {"user": object()}}, r"context\['user'\] cannot be sent"),
        ({"session_id": "x" * 6000}, "session_id is too long"),
        ({"via": "websocket"}, "via='websocket'"),
        ({"attachments": [b"%PDF-1.7"]}, "attachments"),
        ({"connections": {"app_tools:adder": {"base_url": "x"}}}, "the run sets it"),
    ],
)
async def test_what_cannot_travel_is_refused_before_sending(mode, serve, options, reason):
    server, agent = serve(), Agent("adder", tools=[add])
    with serve_tools(agent), pytest.raises(ConfigurationError, match=reason):
        await collect(mode.stream(agent, "hi", **options))
    assert server.requests == []


def test_the_callers_connections_travel_too(serve):
    server, agent = serve(), Agent("adder", tools=[add])
    with serve_tools(agent, url="http://app.internal:9000/") as url:
        agent.run_sync("hi", connections={"erp": {"api_key": "k"}})
    agent.run_sync("hi")
    served, afterwards = (request.json.get("connections") for request in server.requests)
    assert url == "http://app.internal:9000"
    assert served["erp"] == {"api_key": "k"}
    assert served["app_tools:adder"]["base_url"] == f"{url}/call"
    assert not afterwards


def test_serve_tools_says_what_is_wrong():
    agent = Agent("adder", tools=[add])
    with serve_tools(agent) as url:
        for agents, options, reason in [
            ([], {}, "Pass each agent"),
            ([[agent]], {}, "Pass each agent"),
            ([agent, Agent("adder", tools=[whoami])], {}, "Two agents"),
            ([agent], {"host": "0.0.0.0"}, "pass the url="),
            ([agent], {"url": "app:80"}, "needs a scheme"),
            ([agent], {"port": int(url.rpartition(":")[2])}, "cannot listen"),
            ([agent], {"port": 70_000}, "cannot listen"),
        ]:
            with pytest.raises(ConfigurationError, match=reason), serve_tools(*agents, **options):
                pass
