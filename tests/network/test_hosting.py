"""The places that a client lives in: threads, loops, greenlets and forks."""

import asyncio
import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from asgiref.sync import async_to_sync

from astromesh_adk import ADKError, Agent, disconnect, remote
from tests.support.modes import collect, eventually
from tests.support.processes import run_python
from tests.support.server import hang, our_threads

ECHO = Agent("echo")


def together(count):
    """Answers nobody until that many are waiting."""
    barrier = threading.Barrier(count)
    return lambda peer: peer.answer((peer.accept(), barrier.wait(60))[0])


async def both_ways(text):
    return [(await ECHO.run(text)).answer, *await collect(ECHO.stream(text).text())]


def both_ways_sync(text):
    return [ECHO.run_sync(text).answer, *ECHO.stream_sync(text).text()]


def test_200_short_lived_loops_leave_nothing(serve):
    server = serve()
    for number in range(200):
        assert asyncio.run(both_ways(str(number))) == [str(number)] * 2
    assert server.client_sockets() == 0
    gc.collect()
    assert sum(issubclass(type(found), asyncio.BaseEventLoop) for found in gc.get_objects()) < 5


def test_async_to_sync_inside_a_scope(serve):
    scoped, _ = serve(), serve()
    with remote(scoped.url):
        assert [async_to_sync(ECHO.run)(text).answer for text in "ab"] == ["a", "b"]
    assert len(scoped.requests) == 2


@pytest.mark.parametrize("call", [both_ways_sync, lambda text: asyncio.run(both_ways(text))])
def test_32_threads_with_or_without_loops(serve, call):
    serve(together(32))
    texts = list(map(str, range(96)))
    with ThreadPoolExecutor(32) as pool:
        assert list(pool.map(call, texts)) == [[text, text] for text in texts]


async def test_blocking_calls_inside_a_running_loop(serve):
    serve()
    assert both_ways_sync("hi") == await both_ways("hi") == ["hi", "hi"]


async def test_1000_runs_or_500_streams_are_really_at_once(mode, ask, transport, serve):
    texts = list(map(str, range(1000 if transport == "http" else 500)))
    server = serve(together(len(texts)))
    assert [result.answer for result in await mode.gather(map(ask, texts))] == texts
    kept = 100 if transport == "http" else 200  # sockets, and the chain look-ups' connections
    await eventually(mode, lambda: server.client_sockets() <= kept)


async def test_many_urls_and_keys_do_not_grow_the_pool(mode, serve):
    servers = [serve() for _ in range(130)]
    for number, server in enumerate(servers * 2):
        with remote(server.url, f"key-{number}"):
            await mode.run(ECHO, "hi")
    ports = {server.port for server in servers}
    await mode.sleep(0)
    assert sum(c.raddr[1] in ports for c in psutil.Process().net_connections() if c.raddr) <= 100


@pytest.mark.parametrize("how", ["break", "text", "close", "with", "cycle"])
async def test_200_abandoned_streams_leave_nothing(mode, serve, how):
    server, kept = serve(hang), []
    for _ in range(200):
        stream = mode.stream(ECHO, "hi")
        async for _ in stream.text() if how == "text" else stream:
            break
        if how == "close":
            await stream.aclose()
        elif how == "with":
            async with stream:
                pass
        elif how == "cycle":
            stream.itself = stream
        if how in ("text", "close", "with"):
            kept.append(stream)
    del stream
    gc.collect()
    await eventually(mode, lambda: len(server.hangups) == 200 and not server.client_sockets())
    await eventually(mode, lambda: not our_threads())
    assert mode.name == "blocking" or len(asyncio.all_tasks()) == 1


async def test_200_cancelled_calls_leave_nothing(serve):
    server = serve(hang)
    streams = [ECHO.stream("hi", via=via) for via in ("websocket", "http") * 50]
    calls = [*map(collect, streams), *(ECHO.run("hi") for _ in range(100))]
    tasks = list(map(asyncio.create_task, calls))
    await eventually(asyncio, lambda: sum(bool(peer.body) for peer in server.requests) == 200)
    for task in tasks:
        task.cancel()
    await eventually(asyncio, lambda: len(server.hangups) == 200 and len(asyncio.all_tasks()) == 1)
    assert all(task.cancelled() for task in tasks)


@pytest.mark.parametrize("via", ["websocket", "http"])
@pytest.mark.parametrize("secure", [False, True])
async def test_closing_from_elsewhere_ends_a_waiting_reader(mode, serve, via, secure, tls, ca_file):
    server = serve(hang, tls=tls if secure else None)
    with remote(server.url, verify=ca_file):
        stream = mode.stream(ECHO, "hi", via=via)

    async def close():
        await eventually(mode, lambda: server.requests and server.requests[0].body)
        await stream.aclose()

    events, _ = await mode.gather([collect(stream), close()])
    assert "done" not in [event.type for event in events]
    await eventually(mode, lambda: server.hangups and not our_threads())


async def test_a_stream_that_is_never_read_sends_nothing(mode, serve):
    server = serve()
    async with mode.stream(ECHO, "hi") as stream:
        await mode.sleep(0.05)
    assert (await collect(stream), server.connections) == ([], 0)


async def test_disconnecting_does_not_break_a_call_in_flight(mode, ask, serve):
    left = threading.Event()
    server = serve(lambda peer: peer.answer((peer.accept(), left.wait(10))[0]))

    async def leave():
        await eventually(mode, lambda: server.requests)
        async with mode.client():
            disconnect()
        left.set()

    assert (await mode.gather([ask(), leave()]))[0].answer == "hi"


async def test_a_closed_client_keeps_no_idle_connection(mode, serve):
    server = serve()
    async with mode.client() as client:
        await client.agents.run("a", "hi")
        assert server.client_sockets() == 1
    await eventually(mode, lambda: not server.client_sockets())


def test_gevent(serve):
    script = """
        from gevent import monkey; monkey.patch_all()
        import sys, gevent
        from astromesh_adk import Agent, remote

        def call(text):
            with remote(sys.argv[1], f"key-{text}"):
                echo = Agent("echo")
                return [echo.run_sync(text).answer, *echo.stream_sync(text).text()] == [text] * 2

        greenlets = [gevent.spawn(call, str(number)) for number in range(50)]
        print(sum(greenlet.get() for greenlet in greenlets))
    """
    server = serve(together(50))
    assert run_python(script, server.url) == "50"
    assert all(r.headers["x-api-key"] == f"key-{r.json['query']}" for r in server.requests)


def test_forked_children_and_their_parent_share_no_connection(serve, tls, ca_file):
    script = """
        import asyncio, os, sys
        from astromesh_adk import Agent, connect

        connect(sys.argv[1], verify=sys.argv[2])
        echo = Agent("echo")

        def work(runner):
            for text in (f"{os.getpid()} {n}" for n in range(20)):
                assert echo.run_sync(text).answer == runner.run(echo.run(text)).answer == text
                assert list(echo.stream_sync(text).text()) == [text]

        with asyncio.Runner() as parent:
            work(parent)
            children = []
            for _ in range(3):
                if not (child := os.fork()):
                    with asyncio.Runner() as runner:
                        work(runner)
                    os._exit(0)
                children.append(child)
            work(parent)
            print([os.waitpid(child, 0)[1] for child in children])
            work(parent)
    """
    server = serve(tls=tls)
    assert run_python(script, server.url, ca_file) == "[0, 0, 0]"
    users = {(request.socket, request.json["query"].split()[0]) for request in server.requests}
    assert len(users) == server.connections


def test_a_script_exits_quietly_with_calls_left_open(serve):
    script = """
        import asyncio, sys
        from astromesh_adk import Agent, connect

        connect(sys.argv[1])
        (stuck := Agent("a")).bind(sys.argv[2])
        Agent("a").run_sync("hi")
        next(blocking := stuck.stream_sync("hi"))

        async def main():
            await Agent("a").run("hi")
            await anext(stream := stuck.stream("hi"))
            return stream

        kept = asyncio.run(main())
        print("end")
    """
    assert run_python(script, serve().url, serve(hang).url) == "end"


def test_only_what_is_used_is_loaded(serve):
    script = """
        import sys
        from astromesh_adk import Agent, agent, connect, tool

        def loaded():
            print(*sorted({"httpx", "httpcore", "websocket", "websockets"} & sys.modules.keys()))

        agent(name="a", model="openai/x", tools=[tool(len)])(lambda ctx: None)
        connect(sys.argv[1])
        print(end="-")
        loaded()
        Agent("a").run_sync("hi")
        loaded()
        list(Agent("a").stream_sync("hi"))
        loaded()
    """
    assert run_python(script, serve().url) == "-\nhttpcore httpx\nhttpcore httpx websocket"


@pytest.mark.parametrize("first", ["pass", "import httpx", "sys.modules['click'] = None"])
def test_httpx_loads_its_command_line_only_when_asked(serve, first):
    script = f"""
        import sys; {first}
        from astromesh_adk import Agent, connect

        if sys.argv[1:]:
            connect(sys.argv[1])
            Agent("a").run_sync("hi")
        import httpx

        print("rich.console" in sys.modules)
        print("main" in dir(httpx), hasattr(httpx, "no_such_name"))
        from httpx import *

        print(type(main), main.__module__, main is httpx.main)
    """
    loaded, *ours = run_python(script, serve().url).splitlines()
    assert loaded == str(first == "import httpx")
    assert ours == run_python(script).splitlines()[1:]


async def test_a_read_after_a_cancelled_one_raises(serve):
    serve(hang)
    await anext(stream := ECHO.stream("hi"))
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(anext(stream), 0.05)
    with pytest.raises(ADKError, match="interrupted read"):
        await anext(stream)


@pytest.mark.parametrize("secure", [False, True])
def test_loops_that_are_closed_by_hand_leave_nothing(serve, secure, tls, ca_file):
    script = """
        import asyncio, gc, sys, psutil
        from astromesh_adk import Agent, connect

        gc.disable()
        connect(sys.argv[1], verify=sys.argv[2])
        for _ in range(20):
            loop = asyncio.new_event_loop()
            loop.run_until_complete(Agent("a").run("hi"))
            loop.close()
        print(len(psutil.Process().net_connections()))
    """
    assert run_python(script, serve(tls=tls if secure else None).url, ca_file) == "1"


def test_a_fork_right_after_a_stream_does_not_inherit_its_thread(serve, tls, ca_file):
    script = """
        import os, sys
        from astromesh_adk import Agent, connect

        counts = []
        os.register_at_fork(before=lambda: counts.append(len(os.listdir("/proc/self/task"))))
        connect(sys.argv[1], verify=sys.argv[2])
        for _ in range(50):
            list(Agent("a").stream_sync("hi").text())
            os.waitpid(os.fork() or os._exit(0), 0)
        print(set(counts))
    """
    assert run_python(script, serve(tls=tls).url, ca_file) == "{1}"
