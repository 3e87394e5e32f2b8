"""What becomes of a tool's call: its result, its failure, its limits and its approval."""

import asyncio
import collections
import contextlib
import dataclasses
import ipaddress
import json
import logging
import sqlite3
import threading
import types
from decimal import Decimal
from fractions import Fraction

import numpy
import pandas
import pytest

from astromesh_adk import Agent, ConfigurationError, ModelError, RunContext, ToolError, agent, tool
from tests.local.conftest import add
from tests.support.modes import collect


@pytest.fixture
def observe(mode, define, model):
    """Returns what the model is told of one call of the function."""

    async def observe(function, agent_options=(), **options):
        made = tool(function, name="it", **options)
        await mode.run(define(tools=[made], **dict(agent_options)), "/call it {}")
        return model.requests[-1]["messages"][-1]["content"]

    return observe


def sqlite_rows():
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        return database.execute("select 1 as n").fetchall()


Price = collections.namedtuple("Price", "net gross")
ROWS = [{"n": n, "half": n / 2} for n in range(100)]


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: pandas.DataFrame(ROWS), ROWS),
        (lambda: pandas.DataFrame(ROWS).set_index("n"), ROWS),
        (lambda: pandas.Series([1, 2], index=["a", "b"]), {"a": 1, "b": 2}),
        (lambda: pandas.DataFrame({"t": [pandas.Timestamp(0)]}), [{"t": "1970-01-01T00:00:00"}]),
        (
            lambda: pandas.Series([1, 2], index=["a", "a"], name="n"),
            [{"index": "a", "n": 1}, {"index": "a", "n": 2}],
        ),
        (lambda: [ipaddress.ip_network("10.0.0.0/8"), Fraction(1, 3)], ["10.0.0.0/8", "1/3"]),
        (sqlite_rows, [{"n": 1}]),
        (lambda: Price(10, 12), {"net": 10, "gross": 12}),
        (lambda: {"all": [Price(1, (2, 3))]}, {"all": [{"net": 1, "gross": [2, 3]}]}),
        (lambda: numpy.arange(2000), list(range(2000))),
        (lambda: {"n": numpy.int64(1), "x": numpy.float32(0.5)}, {"n": 1, "x": 0.5}),
        (lambda: types.SimpleNamespace(kind=int), {"kind": "int"}),
        (lambda: collections.deque(range(30)), list(range(30))),
        (lambda: {(1, 2): iter("ab"), None: "\ud800"}, {"[1,2]": ["a", "b"], "null": "?"}),
    ],
)
async def test_a_result_is_whole(observe, make, expected):
    assert json.loads(await observe(make)) == expected


async def test_an_async_generator_is_read_to_its_end(observe):
    async def rows():
        for n in range(3):
            yield await asyncio.sleep(0, {"n": range(n)})

    assert await observe(rows) == '[{"n":[]},{"n":[0]},{"n":[0,1]}]'


async def test_a_result_with_no_json_form_is_not_shown_as_its_repr(observe):
    circular = []
    circular.append(circular)
    assert "The tool ran, but" in await observe(lambda: circular)
    assert await observe(lambda: [threading.Event()]) == (
        "The tool ran, but its result cannot be shown: the type Event has no JSON form."
    )


async def test_such_a_result_is_logged_only_if_a_model_was_to_read_it(mode, observe, caplog):
    def lock():
        return threading.Event()

    handler = agent("a", tools=[lock])(lambda ctx: str(ctx.call_tool("lock", {}).is_set()))
    assert (await mode.run(handler, "hi")).answer == "False"
    assert not caplog.records
    await observe(lock)
    [record] = caplog.records
    assert "'it'" in record.message
    assert "Event has no JSON form" in record.message


async def test_only_a_tool_errors_text_reaches_the_model(mode, define, model, caplog):
    def leak():
        raise OSError("GET /?token=SECRET \x1b[2J")

    def explain():
        raise ToolError("No such order.")

    helper = define(tools=[leak, explain])
    events = await collect(mode.stream(helper, "/call leak\n/call explain", tool_results=True))
    result = events[-1].result
    assert result.answer == 'The tool said: {"error":"OSError"} | {"error":"No such order."}'
    assert "SECRET" not in json.dumps([model.requests, [event.step for event in events]])
    assert "token=SECRET" in result.steps[0]["observation"]
    [record] = caplog.records
    assert isinstance(record.exc_info[1], OSError)
    assert logging.Formatter().format(record).endswith(r"token=SECRET \x1b[2J")


async def test_tool_results_are_streamed_only_on_request(mode, define):
    query = '/call add {"a": 1}\n/say x'
    step, finished, *_ = await collect(mode.stream(define(), query, tool_results=True))
    assert finished.type == "tool_result"
    assert finished.step == {
        "id": step.step["id"],
        "name": "add",
        "ok": True,
        "output": '{"sum":11}',
    }
    plain = await collect(mode.stream(define(), query))
    assert [event.type for event in plain] == ["step", "token", "done"]


@pytest.mark.parametrize("kind", ["def", "async def"])
async def test_a_tool_that_passes_its_timeout_fails_alone(observe, kind):
    release = threading.Event()

    async def stall():
        await asyncio.sleep(60)

    told = await observe(stall if kind == "async def" else lambda: release.wait(60), timeout=0.05)
    release.set()
    assert "did not finish within 0.05 s" in told
    assert await observe(lambda: "quick", timeout=60) == "quick"


async def test_a_result_is_cut_only_on_request(observe):
    def long():
        return "x" * 100_000

    limited = {"max_tool_result_tokens": 5}
    assert await observe(long) == long()
    assert await observe(long, limited) == (
        "x" * 20 + "\n[The result was cut: 20 of 100,000 characters are shown.]"
    )
    assert (await observe(long, limited, max_result_tokens=10)).startswith("x" * 40 + "\n")


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"mode": "Propose"}, "mode"),
        ({"mode": "propose", "requires_approval": True}, "cannot be approved"),
        ({"requires_approval": "no"}, "True or False"),
        ({"timeout": 0}, "timeout"),
        ({"max_result_tokens": 0}, "max_result_tokens"),
        ({"rate_limit": {"max_calls": 1}}, "rate_limit.*ToolError"),
    ],
)
def test_a_bad_option_is_refused(options, named):
    with pytest.raises(ConfigurationError, match=named):
        tool("Text.", **options)(add.function)


@tool("Pays.", mode="propose")
def pay(amount: Decimal):
    raise AssertionError("a proposal never runs")


async def test_a_proposal_is_checked_and_listed_but_not_run(ask, define):
    query = '/call pay {"amount": 12345678901234567.89}\n/call pay {"amount": "much"}'
    result = await ask(query, define(tools=[pay]))
    assert result.metadata["propuestas"] == [
        {
            "tool": "pay",
            "tipo": "adk",
            "destino": "helper",
            "operacion": "pay",
            "argumentos": {"amount": "12345678901234567.89"},
        }
    ]
    assert "NOT run" in result.steps[0]["observation"]
    assert "bad arguments" in result.steps[1]["observation"]


async def test_proposals_have_the_nodes_limits(mode, define):
    helper, query = define(tools=[pay]), '/call pay {"amount": 1}\n'
    assert len((await mode.run(helper, query * 21)).proposals) == 20
    assert (await mode.run(helper, query, origin="agent")).proposals == []
    assert (await mode.run(helper, query.replace("1", f'"{"1" * 20_000}"'))).proposals == []


async def test_a_sub_agents_proposal_reaches_the_caller(ask, define, options):
    prompt = '/call pay {"amount": 1}'
    clerk = Agent("clerk", **options | {"tools": [pay], "system_prompt": prompt})
    result = await ask('/call clerk {"query": "go"}', define(tools=[clerk.as_tool()]))
    assert [(each.tool, each.via) for each in result.proposals] == [("pay", "clerk")]


async def test_a_handler_cannot_run_a_tool_that_needs_approval(mode):
    ran = []
    refund = tool(lambda: ran.append(1), name="refund", requires_approval=True)
    result = await mode.run(agent("a", tools=[refund])(lambda ctx: ctx.call_tool("refund")), "")
    assert "NOT run" in result.answer
    assert ran == []


async def test_a_sub_agent_acts_for_the_same_user(ask, define, options):
    def whose(ctx: RunContext):
        return f"{ctx.agent_name} for {ctx.user_id}"

    clerk = Agent("clerk", **options | {"tools": [whose]})
    helper = define(tools=[clerk.as_tool()])
    result = await ask('/call clerk {"query": "go"}', helper, context={"user_id": 7})
    assert result.answer.endswith("clerk for 7")


@dataclasses.dataclass
class Stars:
    stars: int


@pytest.mark.parametrize(("said", "told"), [('{"stars": 4}', '{"stars": 4}'), ("Four", "Output")])
async def test_a_sub_agents_output_is_validated(mode, define, options, said, told):
    rater = Agent("rater", **options, output_type=Stars, system_prompt=f"/say {said}")
    result = await mode.run(define(tools=[rater.as_tool()]), '/call rater {"query": "go"}')
    assert told in result.answer
    assert result.tokens["input"] == 300


async def test_a_sub_agent_whose_handler_raises_is_still_paid_for(mode, define, options):
    clerk = agent("clerk", **options)(lambda ctx: ctx.complete("hi") / 0)
    result = await mode.run(define(tools=[clerk.as_tool()]), '/call clerk {"query": "go"}')
    assert result.answer == 'The tool said: {"error":"TypeError"}'
    assert result.tokens["input"] == 300


async def test_a_run_out_of_iterations_keeps_what_it_did(ask, define):
    with pytest.raises(ModelError) as caught:
        await ask('/call add {"a": 1}\n/loop', define(max_iterations=2))
    assert [step["observation"] for step in caught.value.result.steps] == ['{"sum":11}'] * 2
    assert caught.value.result.tokens["input"] == 200


async def test_connections_are_refused_locally(mode, define, model):
    with pytest.raises(ConfigurationError, match="connections="):
        await mode.run(define(), "hi", connections={"erp": {"api_key": "k"}})
    assert model.requests == []
