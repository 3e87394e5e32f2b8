"""The cases for which two contenders have the same calls."""

import asyncio
import functools
import os
import time
import uuid

os.environ["BENCH_KEY"] = "none"
WORDS = [" word"] * 5000
META = {"node": "writer", "index": 7, "score": 0.25}
KEY_HEADERS = {"Authorization": "Bearer key", "X-API-Key": "key"}


def body(**more):
    return {"query": "hi", "session_id": uuid.uuid4().hex, **more}


def large_context():
    """About 850 kB as JSON."""
    return {"rows": [{"id": n, "name": f"item {n}", "price": n / 4} for n in range(19_000)]}


async def add(a: int, b: int) -> int:
    """Adds"""
    return a + b


def run(agent):
    async def work():
        assert (await agent.run("hi")).answer

    return work


def many(work, count, concurrency):
    async def all_of_them():
        slots = asyncio.Semaphore(concurrency)

        async def limited():
            async with slots:
                await work()

        await asyncio.gather(*(limited() for _ in range(count)))
        return count

    return all_of_them


def events(agent):
    async def work():
        count = 0
        async for _ in agent.stream("hi"):
            count += 1
        return count

    return work


def first_event(agent, session_id):
    """Times a stream up to its first token, and then reads it to the end."""

    async def work():
        started, waited = time.perf_counter(), None
        async for event in agent.stream("hi", session_id=session_id or uuid.uuid4().hex):
            if waited is None and event.type == "token":
                waited = time.perf_counter() - started
        assert waited
        return waited

    return work


def whole(work):
    """The same work as one unit."""

    async def once():
        await work()

    return once


def local_agent(library, url, name):
    tools = [library.tool(description="Adds")(add)]
    config = {"endpoint": f"{url}/v1", "api_key_env": "BENCH_KEY"}

    @library.agent(name="a", model=f"openai/{name}", tools=tools, model_config=config)
    async def helper(ctx):
        """Be brief."""

    return helper


def formatting(library, function, meta):
    def case(url, name):
        chunk = library.StreamChunk(stream_id="a" * 32, seq=7, text=" wórd", done=False, meta=meta)

        def work():
            for _ in range(1000):
                function(chunk)
            return 1000

        return work

    return case


def flow(library, new_node, url, name):
    async def words():
        for word in WORDS:
            yield word

    async def speak(message, ctx):
        await library.emit_stream_events(words(), ctx, message)

    async def work():
        running = library.create(new_node(speak).to())
        running.run()
        count = 0
        message = library.Message(payload="", headers=library.Headers(tenant="t"))
        async for _ in library.stream_flow(running, message):
            count += 1
        await running.stop()
        return count

    return work


def chunk_cases(library, new_node):
    return (
        formatting(library, library.chunk_to_ws_json, META),
        formatting(library, library.format_sse_event, META),
        formatting(library, library.format_sse_event, {}),
        functools.partial(flow, library, new_node),
    )
