"""Flows, and the two helpers that stream through them."""

import asyncio
import itertools
import sys

import penguiflow
import pytest

from astromesh_adk import ADKError, Agent, ConfigurationError, remote, streaming, sync
from astromesh_adk.streaming import Headers, Message, StreamChunk
from tests.support.modes import collect, eventually
from tests.support.server import hang, our_threads


def message(payload="a b"):
    return Message(payload=payload, headers=Headers(tenant="acme"))


def texts(chunks):
    return [getattr(chunk, "text", chunk) for chunk in chunks]


async def speak(message, ctx):
    for word in message.payload.split():
        await ctx.emit_chunk(parent=message, text=word)
    await ctx.emit_chunk(parent=message, text="", done=True)
    return f"final {message.payload}"


async def forward(message, ctx):
    return message


@pytest.fixture(params=[1, 3], ids=["one node", "three nodes"])
def pipeline(mode, request):
    """A flow of the function alone, or with two nodes after it."""

    def pipeline(func):
        nodes = [mode.Node(func), mode.Node(forward), mode.Node(forward)][: request.param]
        return mode.create(*(a.to(b) for a, b in itertools.pairwise(nodes)), nodes[-1].to())

    return pipeline


async def test_chunks_are_numbered_and_the_final_payload_is_opt_in(mode, pipeline):
    sent = message()
    async with pipeline(speak) as flow:
        assert await collect(mode.stream_flow(flow, sent)) == [
            StreamChunk(sent.trace_id, 0, "a"),
            StreamChunk(sent.trace_id, 1, "b"),
            StreamChunk(sent.trace_id, 2, "", True),
        ]
        again = await collect(mode.stream_flow(flow, sent, include_final=True))
    assert texts(again) == ["a", "b", "", "final a b"]


@pytest.mark.parametrize(
    ("emitted", "plain", "with_final"),
    [
        ([], [], []),
        (["chunk"], ["chunk"], ["chunk"]),
        (["done"], ["done"], ["done"]),
        (["value"], [], ["value"]),
        (["status", "chunk", "done"], ["chunk", "done"], ["chunk", "done"]),
        (["done", "value", "later"], ["done"], ["done", "value"]),
    ],
)
async def test_every_way_that_a_run_ends_ends_the_stream(
    mode, pipeline, emitted, plain, with_final
):
    async def emit(message, ctx):
        for item in emitted:
            if item in ("chunk", "done"):
                await ctx.emit_chunk(parent=message, text=item, done=item == "done")
            else:
                await ctx.emit(item)

    async with pipeline(emit) as flow:
        assert texts(await collect(mode.stream_flow(flow, message()))) == plain
        assert (
            texts(await collect(mode.stream_flow(flow, message(), include_final=True)))
            == with_final
        )


@pytest.mark.slow
async def test_the_timeout_is_for_each_fetch(mode, pipeline):
    async def slow_then_stuck(message, ctx):
        for _ in range(25):
            await mode.sleep(0.1)
            await ctx.emit_chunk(parent=message, text="x")
        await eventually(mode, lambda: "gave up" in got)

    got = []
    async with pipeline(slow_then_stuck) as flow:
        with pytest.raises(TimeoutError):
            async for chunk in mode.stream_flow(flow, message(), timeout=2):
                got.append(chunk.text)
        got.append("gave up")
    assert got == ["x"] * 25 + ["gave up"]


async def test_to_routes(mode):
    def saying(word):
        async def say(message, ctx):
            await ctx.emit_chunk(parent=message, text=word)

        return mode.Node(say, name=word)

    async def choose(message, ctx):
        await ctx.emit(message, to=right)

    left, right, chooser, other = (
        saying("left"),
        saying("right"),
        mode.Node(choose),
        saying("other"),
    )
    async with mode.create(chooser.to(left, right), other.to()) as flow:
        assert texts(await collect(mode.stream_flow(flow, message(), to=chooser))) == ["right"]
        assert sorted(texts(await collect(mode.stream_flow(flow, message())))) == ["other", "right"]
        with pytest.raises(ConfigurationError, match="left"):
            await collect(mode.stream_flow(flow, message(), to=[left]))


async def test_a_cycle_or_a_flow_that_is_not_running_is_refused(mode):
    a, b = mode.Node(forward), mode.Node(forward)
    with pytest.raises(ConfigurationError, match="cycle"):
        mode.create(a.to(b), b.to(a))
    with pytest.raises(ConfigurationError, match=r"flow\.run\(\)"):
        await collect(mode.stream_flow(mode.create(a.to()), message()))


def plain(message, ctx):
    return message


def generator(message, ctx):
    yield message


async def async_generator(message, ctx):
    yield message


@pytest.mark.parametrize("func", [None, generator, async_generator])
async def test_a_node_of_the_wrong_kind_is_refused(mode, func):
    library, other_kind = (streaming, plain) if mode.name == "async" else (sync, forward)
    async with mode.create(library.Node(func or other_kind, name="odd").to()) as flow:
        with pytest.raises(ConfigurationError, match="'odd' needs"):
            await collect(mode.stream_flow(flow, message()))


async def test_emit_and_fetch_keep_order_and_outlive_an_error(mode, pipeline):
    async def invert(message, ctx):
        return 1 / message.payload

    flow = pipeline(invert)
    flow.run()
    for number in (1, 0, 4):
        await flow.emit(message(number))
    assert await flow.fetch() == 1
    with pytest.raises(ZeroDivisionError):
        await flow.fetch()
    assert await flow.fetch() == 0.25
    await flow.stop()


async def test_100_streams_run_together_and_see_only_their_own(mode, pipeline):
    arrived = []

    async def meet(message, ctx):
        arrived.append(message)
        await eventually(mode, lambda: len(arrived) == 100)
        return await speak(message, ctx)

    async with pipeline(meet) as flow:
        streams = [
            mode.stream_flow(flow, message(f"{n} {n}"), include_final=True) for n in range(100)
        ]
        got = await mode.gather(map(collect, streams))
    assert list(map(texts, got)) == [[f"{n}", f"{n}", "", f"final {n} {n}"] for n in range(100)]


async def test_a_stalled_consumer_stalls_only_its_producer_and_closing_stops_it(mode, pipeline):
    produced, stopped = [], []

    async def talk(message, ctx):
        try:
            while message.payload == "endless":
                produced.append(await ctx.emit_chunk(parent=message, text="x"))
            return await speak(message, ctx)
        finally:
            stopped.append(message.payload)

    async with pipeline(talk) as flow:
        stalled = mode.stream_flow(flow, message("endless"))
        await anext(stalled)
        await mode.sleep(0.2)
        assert texts(await collect(mode.stream_flow(flow, message()))) == ["a", "b", ""]
        assert len(produced) < 1000
        await stalled.aclose()
        await eventually(mode, lambda: "endless" in stopped and not our_threads())
    assert mode.name == "blocking" or len(asyncio.all_tasks()) == 1


@pytest.mark.slow
async def test_memory_is_flat_over_a_million_chunks(mode):
    async def count(message, ctx):
        await mode.emit_stream_events(range(1_000_000), ctx, message)

    async with mode.create(mode.Node(count).to()) as flow:
        most = before = sys.getallocatedblocks()
        async for chunk in mode.stream_flow(flow, message()):
            if chunk.seq % 50_000 == 0:
                most = max(most, sys.getallocatedblocks())
    assert chunk.seq == 1_000_000
    assert most - before < 20_000


async def test_work_after_the_terminal_chunk_is_not_cut_off(mode, pipeline, caplog):
    async def save_afterwards(message, ctx):
        await speak(message, ctx)
        await mode.sleep(0.1)
        for _ in range(1000):
            await ctx.emit("more than any queue holds")
        raise OSError("could not save")

    async with pipeline(save_afterwards) as flow:
        await collect(mode.stream_flow(flow, message()))
        await eventually(mode, lambda: "could not save" in caplog.text)


async def test_stopping_the_flow_fails_its_open_streams(mode, pipeline):
    async def stall(message, ctx):
        await ctx.emit_chunk(parent=message, text="x")
        await mode.sleep(1)

    async with pipeline(stall) as flow:
        await anext(stream := mode.stream_flow(flow, message()))
    with pytest.raises(ADKError, match="stopped"):
        await anext(stream)


async def test_the_default_adapter_and_the_added_terminal_chunk(mode, pipeline):
    async def events():
        yield 1
        yield None

    async def relay(message, ctx):
        await mode.emit_stream_events(mode.source(events()), ctx, message, final_meta={"n": 2})

    async with pipeline(relay) as flow:
        chunks = await collect(mode.stream_flow(flow, message()))
    parts = [(chunk.text, chunk.done, chunk.meta) for chunk in chunks]
    assert parts == [("1", False, {}), ("None", False, {}), ("", True, {"n": 2})]


async def test_an_adapter_that_ends_the_stream_and_routes(mode):
    async def relay(message, ctx):
        options = {"adapter": lambda e: (e.upper(), e == "b", {"e": e}), "final_meta": {"n": 2}}
        await mode.emit_stream_events("ab", ctx, message, to=taken, **options)
        await ctx.emit("end", to=taken)

    taken, other = mode.Node(forward), mode.Node(forward)
    async with mode.create(mode.Node(relay).to(taken, other)) as flow:
        *chunks, final = await collect(mode.stream_flow(flow, message(), include_final=True))
    assert [(c.text, c.done, c.meta) for c in chunks] == [
        ("A", False, {"e": "a"}),
        ("B", True, {"e": "b"}),
    ]
    assert final == "end"


@pytest.mark.parametrize("failing", ["source", "adapter"])
async def test_a_failure_closes_the_source_and_reaches_the_consumer(mode, pipeline, failing):
    closed, got = [], []

    async def events():
        try:
            yield 1
            yield 1 / (failing == "adapter") - 1
        finally:
            closed.append(True)

    async def relay(message, ctx):
        adapter = lambda n: (str(1 / n), False, {})  # noqa: E731
        await mode.emit_stream_events(source, ctx, message, adapter=adapter)

    source = mode.source(events())
    async with pipeline(relay) as flow:
        with pytest.raises(ZeroDivisionError):
            async for chunk in mode.stream_flow(flow, message()):
                got.append((chunk.text, chunk.done))
    assert (got, closed) == ([("1.0", False)], [True])


async def relay_agent(mode, message, ctx):
    await mode.emit_stream_events(mode.stream(Agent("clock"), message.payload), ctx, message)


async def test_an_agents_stream_needs_no_adapter(mode, pipeline, node):
    query = "/think Hm.\n/call datetime_now {}\n/say Late."
    async with pipeline(lambda message, ctx: relay_agent(mode, message, ctx)) as flow:
        chunks = await collect(mode.stream_flow(flow, message(query)))
    assert [(chunk.text, chunk.done, chunk.meta) for chunk in chunks] == [
        ("Hm.", False, {}),
        ("", False, {"tool": "datetime_now"}),
        ("Late.", False, {}),
        ("", True, {"answer": "Late."}),
    ]


async def test_a_node_has_its_consumers_scope_and_closing_ends_its_run(mode, pipeline, serve):
    scoped, _ = serve(hang), serve()
    async with pipeline(lambda message, ctx: relay_agent(mode, message, ctx)) as flow:
        with remote(scoped.url):
            await anext(stream := mode.stream_flow(flow, message()))
        await stream.aclose()
        await eventually(mode, lambda: scoped.hangups)


async def test_the_queue_size_sets_how_far_a_node_runs_ahead(mode):
    emitted = []

    async def count(message, ctx):
        for n in range(100):
            await ctx.emit(n)
            emitted.append(n)

    module = streaming if mode.name == "async" else sync
    made = module.create(mode.Node(count).to(), queue_maxsize=2)
    async with mode.block(made) as flow:
        await flow.emit(message())
        await eventually(mode, lambda: len(emitted) == 2)
        await mode.sleep(0.05)
        assert emitted == [0, 1]
        assert [await flow.fetch() for _ in range(100)] == list(range(100))


async def test_chunks_can_enter_a_flow_from_outside(mode):
    sent = message()
    async with mode.create(mode.Node(forward).to()) as flow:
        await flow.emit_chunk(parent=sent, text="a")
        await flow.emit_chunk(parent=sent, text="b", seq=7)
        await flow.emit_chunk(parent=sent, text="", done=True)
        assert [(await flow.fetch()).payload.seq for _ in range(3)] == [0, 7, 8]


@pytest.mark.parametrize("module", [streaming, sync])
def test_penguiflows_options_are_taken_or_refused_by_name(module):
    node = module.Node(forward, policy=module.NodePolicy(validate="none", max_retries=0))
    assert node.policy.validate == "none"
    for name, use in {
        "max_retries": lambda: module.NodePolicy(max_retries=2),
        "timeout_s": lambda: module.Node(forward, policy=penguiflow.NodePolicy(timeout_s=1)),
        "allow_cycle": lambda: module.Node(forward, allow_cycle=True),
        "middlewares": lambda: module.create(node.to(), middlewares=[print]),
        "registry": lambda: module.create(node.to()).run(registry=object()),
    }.items():
        with pytest.raises(ConfigurationError, match=f"{name}: keep PenguiFlow's own flow"):
            use()
