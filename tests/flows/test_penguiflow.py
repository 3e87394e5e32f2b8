"""The async helpers on PenguiFlow's own flows, contexts, messages and chunks."""

import asyncio
import contextlib

import penguiflow
import pytest

from astromesh_adk import ConfigurationError, sync
from astromesh_adk.streaming import emit_stream_events, sse_events, stream_flow
from tests.support.modes import collect, eventually


def message(payload):
    return penguiflow.Message(payload=payload, headers=penguiflow.Headers(tenant="acme"))


@contextlib.asynccontextmanager
async def running(func, **options):
    node = penguiflow.Node(func, name="node", policy=penguiflow.NodePolicy(validate="none"))
    flow = penguiflow.create(node.to(), **options)
    flow.run()
    try:
        yield flow
    finally:
        await flow.stop()


async def repeat(message, ctx):
    await emit_stream_events([message.payload] * 200, ctx, message)
    return message.model_copy(update={"payload": f"final {message.payload}"})


async def bare_final(message, ctx):
    return (await repeat(message, ctx)).payload


async def test_concurrent_callers_get_all_of_their_own_and_nothing_else():
    async with running(repeat) as flow:
        streams = [stream_flow(flow, message(name), include_final=True) for name in "abcdefgh"]
        results = await asyncio.gather(*map(collect, streams))
    for name, (*chunks, done, final) in zip("abcdefgh", results, strict=True):
        assert [(chunk.seq, chunk.text) for chunk in chunks] == [(n, name) for n in range(200)]
        assert (done.done, final) == (True, f"final {name}")


@pytest.mark.parametrize("func", [repeat, bare_final])
async def test_an_earlier_calls_leftovers_are_never_seen(func):
    reused = message("a")
    async with running(func) as flow:
        assert len(await collect(stream_flow(flow, reused))) == 201
        reused.payload = "b"
        *chunks, final = await collect(stream_flow(flow, reused, include_final=True, timeout=10))
    assert ([chunk.seq for chunk in chunks], final) == (list(range(201)), "final b")


async def test_an_abandoned_calls_chunks_are_never_seen():
    reused = message("a")
    async with running(repeat) as flow:
        async with contextlib.aclosing(stream_flow(flow, reused)) as abandoned:
            await anext(abandoned)
        chunks = await collect(stream_flow(flow, reused, timeout=10))
    assert [chunk.seq for chunk in chunks] == list(range(201))


async def test_two_ways_out_lose_no_chunk_and_give_away_no_late_value():
    async def late(message, ctx):
        await repeat(message, ctx)
        await asyncio.sleep(0.1)
        return f"private to {message.payload}"

    one, other = (penguiflow.Node(late, name=name) for name in "ab")
    flow = penguiflow.create(one.to(), other.to())
    flow.run()
    for _ in range(3):
        assert len(await collect(stream_flow(flow, message("first"), to=one))) == 201
    # Which of the two happens depends on whether the late value beats the terminal chunk.
    with contextlib.suppress(ConfigurationError):
        stream = stream_flow(flow, message("second"), to=other, include_final=True)
        assert (await collect(stream))[-1] == "private to second"
    await flow.stop()


async def test_a_bare_value_is_not_guessed_at_among_several_callers():
    async with running(bare_final) as flow:
        streams = [stream_flow(flow, message(name), include_final=True) for name in "ab"]
        results = await asyncio.gather(*map(collect, streams), return_exceptions=True)
    assert isinstance(results[0], ConfigurationError)
    assert isinstance(results[1], ConfigurationError) or results[1][-1] == "final b"


async def test_a_stalled_caller_does_not_stall_the_others():
    async with (
        running(repeat) as flow,
        contextlib.aclosing(stream_flow(flow, message("a"))) as slow,
    ):
        await anext(slow)
        assert len(await collect(stream_flow(flow, message("b"), timeout=10))) == 201
        assert len(await collect(slow)) == 200


async def test_a_timeout_stops_the_work():
    stopped = []

    async def stall(message, ctx):
        try:
            await asyncio.sleep(60)
        finally:
            stopped.append(True)

    async with running(stall) as flow:
        with pytest.raises(TimeoutError):
            await collect(stream_flow(flow, message("a"), timeout=0.1))
        await eventually(asyncio, lambda: stopped)
    assert len(asyncio.all_tasks()) == 1


async def test_a_reported_error_is_raised():
    async def fail(message, ctx):
        raise OSError("no disk")

    async with running(fail, emit_errors_to_rookery=True) as flow:
        with pytest.raises(penguiflow.FlowError):
            await collect(stream_flow(flow, message("a"), timeout=10))


async def test_its_chunks_reach_a_browser_but_not_the_blocking_helper():
    async with running(repeat) as flow:
        assert (await collect(sse_events(stream_flow(flow, message("a")))))[-1].startswith(
            "event: done"
        )
        with pytest.raises(ConfigurationError, match=r"astromesh_adk\.streaming"):
            next(sync.stream_flow(flow, message("a")))
