"""The local runtime: handlers, tools and memory."""

import asyncio
import dataclasses
import json
import threading
import time

import pytest

from astromesh_adk import (
    Agent,
    ConfigurationError,
    LocalRuntime,
    ModelError,
    OutputError,
    RemoteTimeoutError,
    RunContext,
    agent,
    disconnect,
    tool,
)
from tests.local.conftest import add
from tests.support.modes import collect, eventually
from tests.support.server import our_threads

ADD = '/call add {"a": 1, "b": 2}'


async def test_the_loop(ask, model, options):
    options["model_config"] |= {"prices": {"input": 1, "output": 10}, "temperature": 0}

    @agent(name="helper", **options)
    async def helper(ctx):
        """Be {brief}.

        Always.
        """

    result = await ask(f"/think Adding.\n{ADD}", helper)
    assert result.answer == 'The tool said: {"sum":3}'
    assert [{k: v for k, v in step.items() if v} for step in result.steps] == [
        {
            "thought": "Adding.",
            "action": "add",
            "action_input": {"a": 1, "b": 2},
            "observation": '{"sum":3}',
        },
        {"result": result.answer},
    ]
    assert (result.model, result.tokens) == ("scripted", {"input": 200, "output": 40})
    assert result.cost == pytest.approx(0.0006) == result.by_model[0]["cost"]
    assert result.metadata["remote"] is None
    spans = [span["name"] for span in result.trace["spans"]]
    assert spans == ["agent.run", "llm.complete", "tool.call", "llm.complete"]
    system, _, asked, answered = model.requests[1]["messages"]
    assert (system["content"], model.requests[1]["temperature"]) == ("Be {brief}.\n\nAlways.", 0)
    assert answered["tool_call_id"] == asked["tool_calls"][0]["id"]


async def test_a_stream_has_real_deltas_and_a_step_for_each_call(mode, define):
    events = await collect(mode.stream(define(), f'{ADD}\n/call add {{"a": 5}}\n/say one two'))
    assert [event.step["arguments"] for event in events[:2]] == [{"a": 1, "b": 2}, {"a": 5}]
    assert [event.content for event in events[2:-1]] == ["one", " two"]


@pytest.mark.parametrize(
    ("call", "problem"),
    [
        ("explode {}", "OSError"),
        ("exhausted {}", '{"error":'),
        ('add {"a": "one"}', r"Expected `int`, got `str` - at `$.a`"),
        ('add {"a": 1, "c": 2}', "unknown field `c`"),
        ("add {}", "missing required field `a`"),
        ('add {"a": ', "truncated"),
        ("subtract {}", "no tool 'subtract'"),
    ],
)
async def test_a_failed_call_goes_back_to_the_model(ask, define, call, problem):
    def explode():
        raise OSError("no disk")

    def exhausted():
        next(iter(()))

    result = await ask(f"/call {call}", define(tools=[add, explode, exhausted]))
    assert problem in result.steps[0]["observation"]
    assert problem in result.answer


async def test_reaching_max_iterations_raises(ask, define, model):
    with pytest.raises(ModelError, match="max_iterations=3"):
        await ask(f"{ADD}\n/loop", define(max_iterations=3))
    assert len(model.requests) == 3


@pytest.mark.parametrize("kind", ["def", "async def"])
async def test_a_handler_can_answer_with_no_model(mode, ask, kind):
    def plain(ctx):
        return f"{ctx.query} {ctx.session_id} {ctx.context['user']}"

    async def awaited(ctx):
        await asyncio.sleep(0)
        return plain(ctx)

    helper = agent("helper")(plain if kind == "def" else awaited)
    assert (await ask("hi", helper, session_id="s", context={"user": 7})).answer == "hi s 7"
    assert await collect(mode.stream(helper, "q", "s", {"user": 1}).text()) == ["q s 1"]


@pytest.mark.parametrize("kind", ["def", "async def", "subclass"])
async def test_a_handler_can_use_the_model_and_tools(ask, options, kind):
    def plain(ctx):
        return (
            f"{ctx.call_tool('add', {'a': 1})} {ctx.complete('/say A')} {ctx.run_default().answer}"
        )

    async def awaited(ctx):
        parts = await ctx.call_tool("add", {"a": 1}), await ctx.complete("/say A")
        return "{} {} {}".format(*parts, (await ctx.run_default()).answer)

    class Subclass(Agent):
        name = "helper"

        async def handle(self, ctx):
            return await awaited(ctx)

    handler = {"def": plain, "async def": awaited}.get(kind)
    helper = agent("helper", **options)(handler) if handler else Subclass(**options)
    result = await ask(f"{ADD}\n/say B", helper)
    assert (result.answer, result.tokens["input"]) == ("{'sum': 11} A B", 300)
    assert [step["action"] for step in result.steps if step["action"]] == ["add", "add"]


@pytest.mark.parametrize("gives_back", [True, False])
async def test_run_default_is_not_repeated(mode, model, options, gives_back):
    @agent("helper", **options)
    async def helper(ctx):
        result = await ctx.run_default(stream=True)
        return result if gives_back else None

    assert await collect(mode.stream(helper, "/say a b").text()) == ["a", " b"]
    assert len(model.requests) == 1


async def test_a_handlers_exception_and_wrong_return_reach_the_caller(ask):
    with pytest.raises(ZeroDivisionError):
        await ask(agent=agent("a")(lambda ctx: 1 / 0))
    with pytest.raises(ConfigurationError, match="handler returns must be text"):
        await ask(agent=agent("a")(lambda ctx: 7))


@pytest.mark.parametrize("through_a_handler", [False, True])
async def test_a_def_tool_runs_in_a_blocking_callers_thread_and_never_on_a_loop(
    mode, ask, options, through_a_handler
):
    threads = []

    def where():
        with pytest.raises(RuntimeError):  # what Django's ORM checks
            asyncio.get_running_loop()
        threads.append(threading.current_thread())

    async def handler(ctx):
        return await ctx.run_default() if through_a_handler else None

    await ask("/call where {}", agent("a", **options | {"tools": [where]})(handler))
    assert [thread is threading.current_thread() for thread in threads] == [mode.name == "blocking"]


async def test_a_tool_can_be_async_a_method_or_take_the_context(ask, define):
    class Shop:
        @tool
        async def whose(self, ctx: RunContext) -> str:
            await asyncio.sleep(0)
            return f"{ctx.context['user']} {await ctx.call_tool('nested')}"

    def nested(ctx: RunContext):
        return ctx.call_tool("add", {"a": 1})["sum"]

    helper = define(tools=[Shop().whose, nested, add])
    assert (await ask("hi", helper, context={"user": "u7"})).answer == "The tool said: u7 11"


async def test_async_code_works_under_run_sync_in_a_notebook(options):
    async def later():
        return await asyncio.sleep(0, "late")

    @agent("a", **options | {"tools": [later]})
    async def helper(ctx):
        return await ctx.run_default()

    assert helper.run_sync("hi").answer == "The tool said: late"


async def test_the_calls_of_one_reply_run_at_once_in_async(define):
    barrier = threading.Barrier(20)
    meet = tool(name="meet")(lambda: barrier.wait(10) >= 0)
    result = await define(tools=[meet]).run("/call meet {}\n" * 20)
    assert [step["observation"] for step in result.steps[:-1]] == ["true"] * 20


@pytest.mark.timeout(15)
@pytest.mark.parametrize("query", ["/sleep 30", "/call stall {}", "/call dawdle {}", "handler"])
async def test_the_timeout_holds(mode, ask, options, query):
    async def stall():
        await asyncio.sleep(30)

    def dawdle():
        time.sleep(0.6)

    @agent("a", **options | {"tools": [stall, dawdle]})
    async def helper(ctx):
        if ctx.query == "handler":
            await stall()

    with pytest.raises(RemoteTimeoutError, match="local run"):
        await ask(query, helper, timeout=0.3)
    await eventually(mode, lambda: not our_threads())


async def test_a_closed_stream_goes_no_further(mode, define, model):
    async def stall():
        await asyncio.sleep(30)

    async with mode.stream(define(tools=[stall]), "hi") as stream:
        assert (await anext(stream)).type == "step"
    await eventually(mode, lambda: not our_threads())
    assert len(model.requests) == 1


async def test_an_agent_as_a_tool_local_or_remote(ask, define, serve):
    server = serve()
    disconnect()
    (far := Agent("far")).bind(server.url)
    tools = [far.as_tool(), define().as_tool("near")]
    result = await ask('/call far {"query": "ok"}\n/call near {"query": "hi"}', define(tools=tools))
    assert (result.answer, result.tokens["input"]) == ("The tool said: ok | You said: hi", 300)
    assert server.requests[0].json["origen"] == "agente"
    assert server.requests[0].session_id != result.session_id


async def test_calls_from_a_tool_speak_as_an_agent(mode, ask, define, serve):
    server = serve()
    relay = tool(name="relay")(lambda: Agent("far").run_sync("ok").answer)
    await ask("hi", define(tools=[relay]), runtime=LocalRuntime())
    await mode.run(Agent("far"), "afterwards")
    assert [request.json.get("origen") for request in server.requests] == ["agente", None]


async def test_memory_is_bounded_and_kept_by_agent_and_session(ask, define, model, options):
    runtime = LocalRuntime(max_turns=2, max_sessions=2)
    remembering = define(memory="in_memory")

    async def heard(query, session_id, helper=remembering):
        await ask(query, helper, session_id=session_id, runtime=runtime)
        return [m["content"] for m in model.requests[-1]["messages"] if m["role"] == "user"]

    assert [await heard(query, "s") for query in "abcd"][-1] == ["b", "c", "d"]
    assert await heard("e", "s", define()) == ["e"]
    assert await heard("f", "s", Agent("other", memory="in_memory", **options)) == ["f"]
    assert await heard("g", "t") == ["g"]
    assert await heard("h", "s") == ["h"]


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"pattern": "swarm"}, "pattern='swarm'.*deploy"),
        ({"routing": "round_robin", "fallback_model": "ollama/x"}, "routing.*deploy"),
        ({"memory": "sqlite"}, "memory.*deploy"),
        ({"tools": [{"type": "builtin", "name": "x"}]}, "dicts.*deploy"),
        ({"tools": [add, add]}, "two tools"),
        ({"model": "acme/x"}, "acme/x"),
        ({"model_config": {"base_url": "x"}}, "base_url"),
        ({"model_config": {"api_key_env": "sk-123"}}, "not the key"),
    ],
)
async def test_what_cannot_be_honoured_is_refused_by_name(ask, define, model, changes, named):
    with pytest.raises(ConfigurationError, match=named):
        await ask("hi", define(**changes))
    assert model.requests == []


@dataclasses.dataclass
class Invoice:
    total: int


async def test_the_output_schema_goes_to_the_model(ask, define, model):
    result = await ask('/say {"total": 3}', define(tools=[], output_type=Invoice))
    assert (result.output, result.metadata["data"]) == (Invoice(3), {"total": 3})
    assert '"total"' in model.requests[0]["messages"][0]["content"]
    assert model.requests[0]["response_format"]["json_schema"]["schema"]["required"] == ["total"]
    with pytest.raises(OutputError, match="no JSON") as caught:
        await ask("/say Three", define(), output_type=Invoice)
    assert caught.value.result.answer == "Three"


@pytest.mark.parametrize("kind", ["def", "async def"])
async def test_nothing_runs_on_after_a_handlers_timeout(mode, ask, options, model, kind):
    async def awaited(ctx):
        return await ctx.run_default()

    helper = agent("a", **options)(
        awaited if kind == "async def" else lambda ctx: ctx.run_default()
    )
    with pytest.raises(RemoteTimeoutError):
        await ask(f"{ADD}\n/loop\n/sleep 0.2", helper, timeout=0.3)
    await eventually(mode, lambda: not our_threads())
    await mode.sleep(0.5)
    assert len(model.requests) <= 2


async def test_a_stuck_def_handler_does_not_hold_up_a_streams_deadline(mode):
    release = threading.Event()
    with pytest.raises(RemoteTimeoutError):
        await collect(
            mode.stream(agent("a")(lambda ctx: str(release.wait(200))), "hi", timeout=0.2)
        )
    release.set()


async def test_an_async_handler_behind_a_plain_decorator(ask, options):
    async def handler(ctx):
        return await ctx.complete("hi")

    helper = agent("a", **options)(lambda ctx: handler(ctx))
    assert (await ask(agent=helper)).answer == "You said: hi"


async def test_a_lazy_value_is_read_whole_in_the_tools_thread(ask, define):
    class Rows:  # as a queryset
        def __init__(self):
            self.thread, self.iterator = threading.current_thread(), None

        def __iter__(self):
            assert threading.current_thread() is self.thread
            return iter(range(30))

    def rows():
        yield {"rows": Rows(), "odd": complex(1, 2)}

    [value] = json.loads((await ask("hi", define(tools=[rows]))).steps[0]["observation"])
    assert value == {"rows": list(range(30)), "odd": "(1+2j)"}


async def test_a_sub_agents_tools_and_its_usage_when_it_fails(mode, ask, define):
    threads = []
    where = tool(name="where")(lambda: threads.append(threading.current_thread()))
    failing = define(tools=[where], max_iterations=2, system_prompt="/call where {}\n/loop")
    result = await ask('/call helper {"query": "hi"}', define(tools=[failing.as_tool()]))
    assert "max_iterations" in result.steps[0]["observation"]
    assert result.tokens["input"] == 400
    assert (threads[0] is threading.current_thread()) == (mode.name == "blocking")
