import asyncio
import contextvars
import itertools
import sys
import threading
import time

import pytest

from astromesh_adk import (
    ADKError,
    Agent,
    AgentNotFoundError,
    ConfigurationError,
    LocalRuntime,
    RemoteError,
    RemoteUnavailableError,
    agent,
    connect,
    remote,
)
from astromesh_adk.testing import fake_agents
from tests.support.modes import collect, eventually
from tests.support.processes import run_python
from tests.support.server import dead_url, echo, hang, our_threads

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
    [("one query", {}), (["a"], {"concurrency": 0}), (["a"], {"session_id": "shared"})],
)
async def test_bad_arguments(mode, queries, options):
    with pytest.raises(ConfigurationError, match=next(iter(options), "queries")):
        await mode.run_many(ECHO, queries, **options)


async def test_exactly_that_many_run_at_once(mode, serve):
    barrier = threading.Barrier(5)
    server = serve(lambda peer: (barrier.wait(10), echo(peer)))
    results = await mode.run_many(ECHO, list("abcdefghij"), concurrency=5)
    assert ("".join(result.answer for result in results), server.connections) == ("abcdefghij", 5)


@pytest.mark.parametrize(
    ("code", "detail", "kind"),
    [
        (404, "Agent 'echo' not found", AgentNotFoundError),
        (404, "Not Found", AgentNotFoundError),
        (401, "Bad key", RemoteError),
        (502, {"error": "model_no_eligible_provider"}, RemoteError),
    ],
)
async def test_sending_stops_when_every_item_would_fail(mode, serve, code, detail, kind):
    server = serve(lambda peer: peer.respond(code, {"detail": detail}))
    results = await mode.run_many(ECHO, ["q"] * 500, 4)
    assert [(type(error), error.status) for error in results] == [(kind, code)] * 500
    assert "Not sent" in str(results[-1])
    assert len(server.requests) <= 4


async def test_sending_stops_when_the_node_is_unreachable(mode):
    connect(dead_url())
    results = await mode.run_many(ECHO, ["q"] * 500, 4)
    assert {type(error) for error in results} == {RemoteUnavailableError}
    assert sum("Not sent" in str(error) for error in results) == 496


async def test_one_runs_own_404_stops_nothing(mode, serve):
    server = serve(lambda peer: peer.respond(404, {"detail": "invalid literal for int()"}))
    await mode.run_many(ECHO, ["q"] * 10, 1)
    assert len(server.requests) == 10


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
async def test_100_000_queries_in_flat_memory(mode):
    with fake_agents({"echo": "ok"}) as fake:
        most = before = sys.getallocatedblocks()
        async for index, _ in mode.iter_many(ECHO, map(str, range(100_000))):
            fake.calls.clear()
            if index % 5000 == 0:
                most = max(most, sys.getallocatedblocks())
    assert most - before < 30_000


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


@pytest.mark.parametrize(
    "loop",
    [
        "for outcome in Agent('a').iter_many_sync(queries): keep(outcome)",
        "asyncio.run(main())",
    ],
)
def test_ctrl_c_keeps_what_was_done(serve, loop):
    script = f"""
        import asyncio, os, signal, sys, threading
        from astromesh_adk import Agent, connect

        signal.signal(signal.SIGINT, signal.default_int_handler)
        connect(sys.argv[1])
        queries, done = ["quick", "stuck", "quick"], []

        def keep(outcome):
            done.append(outcome[0])
            if len(done) == 2:
                threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()

        async def main():
            async for outcome in Agent("a").iter_many(queries):
                keep(outcome)

        try:
            {loop}
        except KeyboardInterrupt:
            print(sorted(done))
    """
    server = serve(lambda peer: (echo if peer.json["query"] == "quick" else hang)(peer))
    assert run_python(script, server.url) == "[0, 2]"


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


def test_ctrl_c_while_reading_the_input_keeps_what_was_done(serve):
    def queries():
        yield "a"
        time.sleep(1)
        raise KeyboardInterrupt

    serve()
    outcomes = ECHO.iter_many_sync(queries())
    assert next(outcomes)[1].answer == "a"
    with pytest.raises(KeyboardInterrupt):
        next(outcomes)


async def test_a_handler_that_meets_a_cancellation_costs_only_its_item(mode):
    @agent("a")
    async def helper(ctx):
        if ctx.query == "bad":
            raise asyncio.CancelledError
        return "fine"

    bad, good = await mode.run_many(helper, ["bad", "good"])
    assert (type(bad), good.answer) == (ADKError, "fine")


async def test_sending_stops_when_a_local_model_is_unreachable(mode):
    local = Agent("a", "vllm/x", model_config={"endpoint": dead_url()})
    assert "Not sent" in str((await mode.run_many(local, ["q"] * 50, 4))[-1])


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
