import asyncio
import collections
import contextvars
import gc
import itertools
import sys
import threading

import pytest

from astromesh_adk import (
    ADKError,
    Agent,
    AgentNotFoundError,
    Callbacks,
    ConfigurationError,
    LocalRuntime,
    agent,
    remote,
)
from astromesh_adk.testing import fake_agents
from tests.support.modes import collect, eventually
from tests.support.server import echo, hang, our_threads

ECHO = Agent("echo")


async def test_order_is_kept_and_a_failure_stays_in_its_place(mode, serve):
    last_arrived = threading.Event()

    def handler(peer):
        query = peer.accept()
        last_arrived.set() if query == "last" else last_arrived.wait(10)
        if query == "bad":
            peer.respond(404, {"detail": "Agent 'sub-agent' not found"})
        else:
            peer.answer(query)

    serve(handler)
    first, bad, unsendable, last = await mode.run_many(ECHO, ["first", "bad", None, "last"])
    assert (first.answer, last.answer) == ("first", "last")
    assert (type(bad), type(unsendable)) == (AgentNotFoundError, ConfigurationError)
    assert await mode.run_many(ECHO, []) == []


async def test_items_carry_their_own_context_and_session(mode, serve):
    server = serve()
    items = ["a", "b", {"query": "c", "session_id": "mine", "context": {"own": 1}}]
    results = await mode.run_many(ECHO, items, 1, context={"all": 0}, origin="agent")
    sent = [request.json for request in server.requests]
    assert [body["context"] for body in sent] == [{"all": 0}, {"all": 0}, {"all": 0, "own": 1}]
    assert len({result.session_id for result in results}) == 3
    assert (sent[2]["session_id"], sent[2]["origen"]) == ("mine", "agente")


@pytest.mark.parametrize(
    ("queries", "options"),
    [
        ("one query", {}),
        (type("DataFrame", (list,), {"columns": ["query"]})(["query"]), {}),
        (["a"], {"concurrency": 0}),
        (["a"], {"session_id": "shared"}),
        (["a"], {"rate": 0}),
        (["a"], {"rate": "20"}),
        (["a"], {"max_cost": float("nan")}),
        (["a"], {"max_tokens": 1.5}),
        (["a"], {"checkpoint": True}),
        (["a"], {"checkpoint": ""}),
        (["a"], {"resend": True}),
    ],
)
async def test_bad_arguments(mode, queries, options):
    with pytest.raises(ConfigurationError, match=next(iter(options), "queries")):
        await mode.run_many(ECHO, queries, **options)


async def test_every_run_option_reaches_each_item(mode, serve):
    class Steps(Callbacks):
        seen = []

        def on_step(self, step):
            self.seen.append(step["result"])

    server = serve(lambda peer: peer.answer("ok", steps=[{"result": peer.accept()}]))
    connections = {"erp": {"api_key": "for-this-batch"}}
    await mode.run_many(ECHO, ["a", "b"], connections=connections, callbacks=Steps())
    assert [request.json["connections"] for request in server.requests] == [connections] * 2
    assert sorted(Steps.seen) == ["a", "b"]


async def test_an_items_attachments_follow_the_batchs(mode, model):
    local = Agent("a", "vllm/x", model_config={"endpoint": model.url})
    logo, photo = "https://example.com/logo.png", "https://example.com/photo.png"
    items = [{"query": "a", "attachments": [photo]}, "b"]
    await mode.run_many(local, items, 1, attachments=iter([logo]))
    parts = [request["messages"][-1]["content"][1:] for request in model.requests]
    assert [[part["image_url"]["url"] for part in own] for own in parts] == [[logo, photo], [logo]]


async def test_the_items_of_a_session_run_in_order_beside_other_sessions(mode, serve):
    turns, all_sessions = collections.defaultdict(list), threading.Barrier(3)

    def handler(peer):
        turns[peer.session_id].append(query := peer.accept())
        all_sessions.wait(10)
        turns[peer.session_id].append(f"{query} ended")
        peer.respond(500) if query == "1" else peer.answer(query)

    serve(handler)
    items = [{"query": str(turn), "session_id": name} for name in "abc" for turn in range(4)]
    await mode.run_many(ECHO, items, 6)
    in_order = [step for turn in "0123" for step in (turn, f"{turn} ended")]
    assert turns == dict.fromkeys("abc", in_order)


async def test_one_endless_session_is_not_read_ahead_without_end(mode, serve):
    serve(hang)
    numbers = itertools.count()
    items = ({"query": str(number), "session_id": "one"} for number in numbers)
    outcomes = mode.iter_many(ECHO, items, timeout=0.5)
    assert (await anext(outcomes))[0] == 0
    await outcomes.aclose()
    assert next(numbers) <= 1001


async def test_exactly_that_many_run_at_once(mode, serve):
    barrier = threading.Barrier(5)
    server = serve(lambda peer: (barrier.wait(10), echo(peer)))
    results = await mode.run_many(ECHO, list("abcdefghij"), concurrency=5)
    assert ("".join(result.answer for result in results), server.connections) == ("abcdefghij", 5)


async def test_the_iterator_is_lazy_and_closing_it_stops_the_work(mode, serve):
    server = serve(lambda peer: (echo if peer.json["query"] == "2" else hang)(peer))
    numbers = itertools.count()
    outcomes = mode.iter_many(ECHO, map(str, numbers), 4)
    index, result = await anext(outcomes)
    assert (index, result.answer) == (2, "2")
    assert next(numbers) <= 4
    await outcomes.aclose()
    # The finished item's connection is idle, unless a later item took it.
    await eventually(mode, lambda: server.client_sockets() <= 1 and not our_threads())


@pytest.mark.slow
async def test_a_long_job_with_a_checkpoint_has_flat_memory(mode, path):
    with fake_agents({"echo": "ok"}) as fake:
        blocks = []
        items = ({"query": "q", "session_id": str(number)} for number in range(5000))
        async for index, _ in mode.iter_many(ECHO, items, checkpoint=path):
            fake.calls.clear()
            if index % 1000 == 999:
                gc.collect()
                blocks.append(sys.getallocatedblocks())
    assert max(blocks) - blocks[0] < 2000


async def test_an_input_that_fails_loses_no_answer(mode, serve):
    async def queries():
        yield "a"
        yield "b"
        raise OSError("bad file")

    serve()
    answers = set()
    with pytest.raises(OSError, match="bad file"):
        async for _, result in mode.iter_many(ECHO, mode.source(queries())):
            answers.add(result.answer)
    assert answers == {"a", "b"}


async def test_workers_keep_the_callers_scope(mode, serve):
    scoped, _ = serve(), serve()
    with remote(scoped.url):
        outcomes = mode.iter_many(ECHO, ["a", "b"])
    assert len(await collect(outcomes)) == len(scoped.requests) == 2


async def test_a_local_handlers_exception_costs_only_its_item(mode):
    good, bad = await mode.run_many(agent("a")(lambda ctx: str(1 / int(ctx.query))), ["2", "0"])
    assert (good.answer, type(bad), type(bad.__cause__)) == ("0.5", ADKError, ZeroDivisionError)


async def test_progress(mode, node, capsys):
    await mode.run_many(ECHO, ["a", "b", "c", "d", None], progress=True)
    last_drawn = capsys.readouterr().err.split("\r")[-1]
    assert "5/5" in last_drawn
    assert "failed=1, cost=0.0001" in last_drawn


async def test_results_are_not_held_back_by_a_source_that_waits_for_them(serve):
    serve()
    work = asyncio.Queue()

    async def queries():
        while query := await work.get():
            yield query

    work.put_nowait("xxx")
    answers = []
    async for _, result in ECHO.iter_many(queries()):
        answers.append(result.answer)
        work.put_nowait(result.answer[1:])
    assert answers == ["xxx", "xx", "x"]


async def test_a_handler_that_meets_a_cancellation_costs_only_its_item(mode):
    @agent("a")
    async def helper(ctx):
        if ctx.query == "bad":
            raise asyncio.CancelledError
        return "fine"

    bad, good = await mode.run_many(helper, ["bad", "good"])
    assert (type(bad), good.answer) == (ADKError, "fine")


def test_one_items_scope_does_not_reach_another(mode, serve):
    urls = [serve().url for _ in range(4)]
    all_inside = threading.Barrier(len(urls))

    @agent("relay")
    async def relay(ctx):
        with remote(ctx.query):
            await asyncio.to_thread(all_inside.wait, 10)
            return (await ECHO.run("hi")).metadata["remote"]

    async def batch():
        return await mode.run_many(relay, urls, runtime=LocalRuntime())

    # As in a plain script, no context variable is set when the batch starts.
    results = contextvars.Context().run(mode.drive, batch())
    assert [result.answer for result in results] == urls
