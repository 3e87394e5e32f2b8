"""Handlers, the hooks of a subclass, and definitions as people write them."""

import asyncio
import copy
import pickle
import re

import pytest

import astromesh_adk
from astromesh_adk import (
    ADKError,
    Agent,
    ConfigurationError,
    LocalRuntime,
    RemoteTimeoutError,
    ToolError,
    agent,
    tool,
)
from astromesh_adk.testing import fake_agents
from tests.local.conftest import add
from tests.support.modes import collect
from tests.support.processes import run_python


async def test_a_stream_carries_only_what_the_handler_returns(mode, options):
    @agent("a", **options)
    async def filtered(ctx):
        return re.sub(r"\d", "*", (await ctx.run_default()).answer)

    assert await collect(mode.stream(filtered, "/say PIN 4711").text()) == ["PIN ****"]
    assert await collect(mode.stream(filtered, "/say no digits").text()) == ["no digits"]


async def test_a_handler_that_only_returns_a_parameter_runs(ask):
    def closed(ctx, reply="Closed"):
        return reply

    assert (await ask(agent=agent("a")(closed))).answer == "Closed"


@pytest.mark.parametrize("whose", ["its own", "another agent's"])
async def test_a_run_that_a_handler_returns_is_counted_once(mode, options, define, whose):
    @agent("router", **options)
    def router(ctx):
        return ctx.run_default() if whose == "its own" else define().run_sync(ctx.query)

    result = await mode.run(router, "/say Hi")
    assert (result.answer, result.tokens) == ("Hi", {"input": 100, "output": 20})


async def test_the_context_has_what_the_pypi_package_gives(mode):
    seen = []

    @agent("a", tools=[add])
    def helper(ctx):
        seen.append(ctx)
        return str(ctx.call_tool("add", args={"a": 1}))

    result = await mode.run(helper, "hi", context={"user_id": "u", "plan": "pro"})
    [ctx] = seen
    assert result.answer == "{'sum': 11}"
    assert (ctx.agent_name, ctx.user_id, ctx.tools) == ("a", "u", ["add"])
    assert ctx.metadata == {"plan": "pro"}
    assert ctx.timestamp.tzinfo is not None
    with pytest.raises(AttributeError, match="memory='in_memory'"):
        _ = ctx.memory


class Watched(Agent):
    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self.heard = []

    async def on_before_run(self, ctx):
        await super().on_before_run(ctx)
        ctx.metadata["note"] = "left"
        self.heard.append(("before", ctx.query[:5]))

    def on_tool_call(self, ctx, tool_name, args):
        self.heard.append((tool_name, args))

    async def on_after_run(self, ctx, result):
        self.heard.append((ctx.metadata["note"], result.answer))


async def test_hooks_fire_in_order_and_for_a_sub_agent(ask, options):
    inner = Watched("inner", **options, system_prompt='/call add {"a": "1"}\n/say sum')
    outer = Watched("outer", **options | {"tools": [inner.as_tool()]})
    await ask('/call inner {"query": "go"}\n/say end', outer)
    assert inner.heard == [("before", "go"), ("add", {"a": 1}), ("left", "sum")]
    assert outer.heard == [("before", "/call"), ("inner", {"query": "go"}), ("left", "end")]


async def test_hooks_fire_for_a_run_on_a_node(ask, node):
    watched = Watched("clock")
    await ask("/call datetime_now {}\n/say now", watched)
    assert watched.heard == [("before", "/call"), ("datetime_now", {}), ("left", "now")]


async def test_hooks_fire_under_fake_agents(ask):
    with fake_agents({"a": "faked"}):
        await ask("hi", watched := Watched("a"))
    assert watched.heard == [("before", "hi"), ("left", "faked")]


async def test_a_hook_can_stop_a_run_or_a_tool(ask, options, model):
    ran = []

    class Guarded(Agent):
        def on_before_run(self, ctx):
            if ctx.user_id is None:
                raise PermissionError

        async def on_tool_call(self, ctx, tool_name, args):
            raise ToolError("Not for you.")

    guarded = Guarded("a", **options | {"tools": [tool(lambda: ran.append(1), name="drop")]})
    with pytest.raises(PermissionError):
        await ask("/call drop", guarded)
    assert model.requests == []
    result = await ask("/call drop", guarded, context={"user_id": 1})
    assert "Not for you." in result.answer
    assert ran == []


@pytest.mark.parametrize("hook", ["on_before_run", "on_after_run"])
async def test_a_stuck_hook_meets_the_timeout(mode, hook):
    async def stuck(self, *args):
        await asyncio.sleep(60)

    with fake_agents({"a": "x"}), pytest.raises(RemoteTimeoutError):
        await mode.run(type("Stuck", (Agent,), {hook: stuck})("a"), "hi", timeout=0.05)


class Personal(Agent):
    """Be kind."""

    def system_prompt_fn(self, ctx):
        return f"{super().system_prompt_fn(ctx)} The user is {ctx.user_id}."


async def test_a_prompt_can_be_made_for_each_local_run(ask, options, model, serve):
    await ask("hi", Personal("a", **options), context={"user_id": "Ana"})
    assert model.requests[0]["messages"][0]["content"] == "Be kind. The user is Ana."
    server = serve()
    with pytest.raises(ConfigurationError, match="system_prompt_fn"):
        await ask("hi", Personal("a"))
    assert server.requests == []


@tool(name="twice", timeout=5)
def double(n: int) -> int:
    """Doubles."""
    return 2 * n


def triple(n: int) -> int:
    return 3 * n


@agent("sums", tools=[double, triple])
def sums(ctx):
    return str(ctx.call_tool("twice", {"n": 1}) + ctx.call_tool("triple", {"n": 1}))


class Counter(Agent):
    name = "counter"

    @tool
    def count(self, text: str) -> int:
        return len(text)

    tools = [count, sums.as_tool()]

    def handle(self, ctx):
        return f"{ctx.call_tool('count', {'text': 'abc'})} {ctx.call_tool('sums', {'query': ''})}"


@pytest.mark.parametrize("clone", [lambda it: pickle.loads(pickle.dumps(it)), copy.deepcopy])
def test_an_agent_pickles_with_its_tools_and_handler(clone):
    assert (original := Counter()).run_sync("").answer == "3 5"
    assert clone(original).run_sync("").answer == "3 5"
    twice = clone(sums).tools[0]
    assert (twice.name, twice.timeout, twice.description) == ("twice", 5, "Doubles.")


def test_a_prompt_that_python_has_dropped_is_an_error():
    code = '''
        from astromesh_adk import Agent, ConfigurationError, agent, tool

        def handler(ctx):
            """Be brief."""

        class Brief(Agent):
            """Be brief."""

        for define in (
            lambda: agent("a", "openai/x")(handler),
            lambda: Brief("a", "openai/x"),
            lambda: tool(handler).description,
            lambda: agent("a", "openai/x", system_prompt="Be brief.")(handler),
            lambda: Agent("a", "openai/x"),
            lambda: Brief("only-a-handle"),
        ):
            try:
                print(define() and "ok")
            except ConfigurationError as error:
                print("-OO" in str(error) and "refused")
    '''
    assert run_python(code, PYTHONOPTIMIZE="2").split() == ["refused"] * 3 + ["ok"] * 3


@pytest.mark.parametrize("option", ["roles", "stages", "context_window"])
def test_an_option_that_we_lack_is_refused_with_the_way_here(option):
    with pytest.raises(ConfigurationError, match=f"{option}: "):
        type("Planner", (Agent,), {option: 1})("a")
    with pytest.raises(ConfigurationError, match=f"{option}: "):
        Agent("a", **{option: 1})


def test_a_name_that_we_lack_is_refused_with_the_way_here():
    with pytest.raises(ImportError, match="use LocalRuntime"):
        from astromesh_adk import ADKRuntime  # noqa: F401
    with pytest.raises(ImportError, match="catch ModelError"):
        from astromesh_adk.exceptions import RateLimitError  # noqa: F401
    with pytest.raises(ConfigurationError, match="subclass Agent"):
        agent("a")(type("Greeter", (), {}))
    assert not hasattr(astromesh_adk, "anything_else")


@pytest.mark.parametrize("idle", [{"guardrails": {"input": []}}, {"routing": "round_robin"}])
async def test_a_setting_that_changes_nothing_runs_locally(mode, define, idle):
    assert (await mode.run(define(**idle), "hi")).answer == "You said: hi"


async def test_namesakes_do_not_share_history(mode, define, model):
    runtime = LocalRuntime()
    for prompt, query in [("Sell.", "one"), ("Heal.", "two"), ("Sell.", "three")]:
        await mode.run(
            define(memory="in_memory", system_prompt=prompt), query, "s", runtime=runtime
        )
    heard = [[m["content"] for m in r["messages"] if m["role"] == "user"] for r in model.requests]
    assert heard == [["one"], ["two"], ["one", "three"]]


async def test_a_returned_run_keeps_its_block_and_proposals_but_cannot_wait(mode, define):
    rule = {"type": "topic_filter", "blocked_topics": ["pay"], "action": "block"}
    tools = [
        tool(name="draft", mode="propose")(lambda: None),
        tool(name="refund", requires_approval=True)(lambda: None),
    ]
    other = define(tools=tools, guardrails={"input": [rule]})

    @agent(name="router")
    def router(ctx):
        return other.run_sync(ctx.query, origin="human")

    result = await mode.run(router, "What is Ada's pay?")
    assert (result.blocked, result.guardrail["rule"]) == (True, "topic_filter")
    result = await mode.run(router, "/call draft {}")
    assert (result.blocked, [each.tool for each in result.proposals]) == (False, ["draft"])
    with pytest.raises(ADKError, match="'refund' waits for approval") as caught:
        await mode.run(router, "/call refund {}")
    assert caught.value.result.tokens["input"] == 200
