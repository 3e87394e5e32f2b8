"""The round trips that a stream saves, and that none of the savings loses or repeats a run."""

import asyncio
import socket
import threading
import time
from types import SimpleNamespace

import pytest

from astromesh_adk import Agent, ConnectionLostError, RemoteError, connect, remote
from astromesh_adk._http import pool, socket_async, socket_sync
from benchmarks.relay import Relay
from tests.support.modes import collect, eventually
from tests.support.processes import run_python
from tests.support.server import CLOSE, PING, PONG, TEXT, echo, event, frame, in_turn, our_threads

ECHO = Agent("echo")


@pytest.fixture
def configure(monkeypatch):
    def configure(**constants):
        for name, value in constants.items():
            monkeypatch.setattr(socket_async, name, value)
            monkeypatch.setattr(socket_sync, name, value)

    configure(DISTANT_SECONDS=60, PROBE_SECONDS=10)  # so that a busy machine changes nothing
    return configure


@pytest.fixture(params=["near", "distant"])
def distance(request, configure):
    if request.param == "distant":
        configure(DISTANT_SECONDS=0)


@pytest.fixture(params=["plain", "tls"])
def serve_either(request, serve, tls, ca_file):
    def serve_either(handler=echo):
        server = serve(handler, tls=tls if request.param == "tls" else None)
        connect(server.url, verify=ca_file)
        return server

    return serve_either


@pytest.fixture
def turn(mode, configure):
    async def turn(query, session_id="session", agent=ECHO):
        events = await collect(mode.stream(agent, query, session_id, via="websocket"))
        return events[-1].result.answer

    return turn


def queries(server):
    return [request.json["query"] for request in server.requests if request.body]


def turns(server):
    return [request.turn for request in server.requests]


def answer_then(then):
    def handler(peer):
        peer.send(event("done", answer=peer.accept()))
        then(peer)

    return handler


async def test_a_session_keeps_its_socket(turn, serve_either, distance):
    server = serve_either()
    assert [await turn(query) for query in "abc"] == ["a", "b", "c"]
    assert turns(server) == [0, 1, 2]
    assert server.connections == 1


async def test_a_stream_upgrades_a_warm_connection(mode, turn, serve_either):
    server = serve_either()
    await mode.run(ECHO, "hi")
    await turn("hi")
    run, stream = server.requests
    assert stream.socket is run.socket


async def test_a_warm_connection_that_dies_at_the_upgrade_loses_nothing(mode, turn, serve):
    server = serve(in_turn(echo, lambda peer: peer.reset(), echo))
    await mode.run(ECHO, "one")
    assert await turn("two") == "two"
    assert queries(server) == ["one", "two"]


async def test_a_socket_serves_one_agent_session_key_and_set_of_headers(turn, serve):
    server = serve()
    await turn("hi")
    await turn("hi", "another session")
    await turn("hi", agent=Agent("another"))
    for options in ({"api_key": "a"}, {"api_key": "b"}, {"headers": {"X-Tenant": "c"}}):
        with remote(server.url, **options):
            await turn("hi")
    with remote(server.url, "a"):
        await turn("hi")
    assert turns(server) == [0, 0, 0, 0, 0, 0, 1]


def test_a_socket_stays_on_its_loop(serve):
    server = serve()
    with asyncio.Runner() as first, asyncio.Runner() as second:
        for runner in (first, second):
            runner.run(collect(ECHO.stream("hi", "session")))
        list(ECHO.stream_sync("hi", "session"))
    assert turns(server) == [0, 0, 0]


def test_a_forked_child_neither_uses_nor_closes_its_parents_sockets(serve):
    script = """
        import asyncio, os, sys
        from astromesh_adk import Agent, connect

        async def turn(query):
            return [event async for event in Agent("a").stream(query, "async")]

        connect(sys.argv[1])
        with asyncio.Runner() as runner:
            list(Agent("a").stream_sync("parent", "blocking"))
            runner.run(turn("parent"))
            if child := os.fork():
                os.waitpid(child, 0)
                list(Agent("a").stream_sync("parent", "blocking"))
                runner.run(turn("parent"))
            else:
                list(Agent("a").stream_sync("child", "blocking"))
                asyncio.run(turn("child"))
                os._exit(0)
    """
    server = serve()
    run_python(script, server.url)
    assert queries(server) == ["parent"] * 2 + ["child"] * 2 + ["parent"] * 2
    assert turns(server) == [0, 0, 0, 0, 1, 1]


async def test_two_turns_at_once_do_not_share_a_socket(mode, turn, serve):
    both = threading.Barrier(2)
    serve(in_turn(echo, lambda peer: peer.answer((peer.accept(), both.wait(10))[0])))
    await turn("first")
    assert await mode.gather(map(turn, "ab")) == ["a", "b"]


async def test_only_a_clean_done_keeps_a_socket(mode, turn, serve):
    def send_and_serve(data):
        return lambda peer: (peer.accept(), peer.send(data), peer.serve_next_turn())

    failed, unfinished = event("error", message="no"), event("token", content="so far")
    server = serve(in_turn(send_and_serve(failed), send_and_serve(unfinished), echo))
    with pytest.raises(RemoteError):
        await turn("fails")
    async with mode.stream(ECHO, "is closed", "session") as stream:
        await anext(stream)
    assert await turn("hi") == "hi"
    assert turns(server) == [0, 0, 0]


@pytest.mark.parametrize(
    "death",
    [
        lambda peer: socket.socket.shutdown(peer.socket, socket.SHUT_RDWR),
        lambda peer: peer.reset(),
        lambda peer: peer.send(frame(b"", PING) + frame(b"\x03\xf3", CLOSE)),
        lambda peer: peer.send(event("done", answer="a stray answer")),
        lambda peer: peer.send(b"\xff\xff garbage"),
    ],
    ids=["closed", "reset", "close frame", "stray frame", "garbage"],
)
async def test_a_socket_that_died_while_idle_is_replaced(
    mode, turn, serve_either, configure, distance, death
):
    configure(PROBE_SECONDS=0.25)
    idle, dead = threading.Event(), threading.Event()

    def die(peer):
        idle.wait(10)
        death(peer)
        dead.set()
        peer.wait_for_hangup()

    server = serve_either(in_turn(answer_then(die), echo))
    await turn("one")
    idle.set()
    dead.wait(10)  # with no await, so that an event loop has not seen it
    assert await turn("two") == "two"
    assert queries(server) == ["one", "two"]


@pytest.mark.parametrize(
    "on_contact", [lambda peer: peer.reset(), lambda peer: peer.wait_for_hangup()]
)
async def test_a_near_socket_that_died_in_silence_is_replaced(turn, serve, configure, on_contact):
    configure(PROBE_SECONDS=0.1)
    first_frames = []

    def forget(peer):
        first_frames.append(peer.read_frame()[0])
        on_contact(peer)

    server = serve(in_turn(answer_then(forget), echo))
    assert [await turn("one"), await turn("two")] == ["one", "two"]
    assert first_frames == [PING]
    assert queries(server) == ["one", "two"]


async def test_a_ping_that_came_while_idle_is_answered_with_the_next_query(
    mode, turn, serve_either, configure
):
    configure(DISTANT_SECONDS=0)
    idle, pinged, frames = threading.Event(), threading.Event(), []

    def ping(peer):
        idle.wait(10)
        peer.send(frame(b"there?", PING))
        pinged.set()
        frames.extend([peer.read_frame(), peer.read_frame()[0]])
        peer.send(event("done", answer="on the same socket"))

    serve_either(answer_then(ping))
    await turn("one")
    idle.set()
    await eventually(mode, pinged.is_set)
    await mode.sleep(0.02)
    assert await turn("two") == "on the same socket"
    assert frames == [(PONG, b"there?"), TEXT]


@pytest.mark.parametrize(
    "ending",
    [
        lambda peer: None,
        lambda peer: peer.reset(),
        lambda peer: peer.send(frame(b"\x03\xe9", CLOSE)),
        lambda peer: peer.send(event("status") + frame(b"\x03\xf4", CLOSE)),
    ],
    ids=["closed", "reset", "a gateway's close", "restart after the start"],
)
async def test_a_query_that_may_have_started_is_not_sent_again(turn, serve, distance, ending):
    server = serve(in_turn(echo, ending, echo))
    await turn("one")
    with pytest.raises(ConnectionLostError):
        await turn("two")
    assert queries(server) == ["one", "two"]


async def test_a_query_that_crossed_the_nodes_restart_goes_on_a_new_socket(turn, serve, distance):
    server = serve(in_turn(echo, lambda peer: peer.send(frame(b"\x03\xf4", CLOSE)), echo))
    await turn("one")
    assert await turn("two") == "two"
    assert turns(server) == [0, 1, 0]


async def test_a_socket_from_before_a_sleep_is_closed(mode, turn, serve_either, monkeypatch):
    frames = []
    serve_either(in_turn(answer_then(lambda peer: frames.append(peer.read_frame())), echo))
    await turn("one")
    later = time.time() + pool.SOCKET_IDLE_SECONDS
    monkeypatch.setattr(pool, "time", SimpleNamespace(monotonic=time.monotonic, time=lambda: later))
    assert await turn("two") == "two"
    await eventually(mode, lambda: frames)
    assert frames == [(CLOSE, b"\x03\xe8")]
    await mode.client().aclose()


async def test_a_socket_in_constant_use_is_renewed(turn, serve, configure):
    server = serve()
    await turn("one")
    configure(MAX_AGE_SECONDS=0)
    await turn("two")
    assert turns(server) == [0, 0]


async def test_kept_sockets_are_bounded_and_a_client_closes_them(mode, turn, serve):
    server = serve()
    for number in range(120):
        await turn("hi", f"session {number}")
    await eventually(mode, lambda: len(server.hangups) == 20)
    await mode.client().aclose()
    await eventually(mode, lambda: not server.client_sockets())


async def test_frequent_streams_to_a_distant_node_find_a_spare(mode, turn, serve_either, configure):
    configure(DISTANT_SECONDS=0)
    open_at_the_end = []

    def slow_run(peer):
        query = peer.accept()
        wanted, give_up = int(query), time.monotonic() + 10
        while len(server.open_sockets) < wanted and time.monotonic() < give_up:
            time.sleep(0.01)
        time.sleep(0.05)
        open_at_the_end.append(server.connections)
        peer.answer(query)

    server = serve_either(slow_run)
    expected = [1, 3, 4, 5]  # none for a lone stream, and then always one ahead
    for number, count in enumerate(expected):
        await turn(str(count), f"session {number}")
    assert open_at_the_end == expected


async def test_a_spare_that_is_still_being_dialled_ends_with_the_stream(
    mode, turn, serve, tls, ca_file, configure
):
    configure(DISTANT_SECONDS=0)
    server = serve(tls=tls)
    connect(server.url, verify=ca_file)
    await turn("hi", "first")
    await mode.run(ECHO, "leaves a warm connection")
    server.shutdown()  # it accepts no more, so the spare's handshake gets no answer
    assert await turn("hi", "second") == "hi"
    await eventually(mode, lambda: server.client_sockets() == 2 and not our_threads(), seconds=5)
    assert mode.name == "blocking" or len(asyncio.all_tasks()) == 1


async def test_turns_on_a_real_node_across_a_distance(mode, node):
    with Relay(node.url, 0.03) as relay:
        connect(relay.url)
        for query in ("one", "two", "three"):
            events = await collect(mode.stream(ECHO, query, "kept", via="websocket"))
            assert [(e.type, e.content) for e in events[:-1]] == [("token", f"You said: {query}")]
        await mode.client().aclose()
