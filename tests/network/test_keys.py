"""An `api_key` that is a function."""

import asyncio
import functools
import itertools
import os
import pickle
import threading

import pytest

from astromesh_adk import Agent, ConfigurationError, RemoteError, RemoteTimeoutError, connect
from tests.support.modes import collect
from tests.support.server import echo, event, in_turn


def numbered_keys():
    numbers = itertools.count(1)
    return lambda: f"rotating-key-{next(numbers)}"


def accepting(key):
    def gateway(peer):
        sent = peer.headers["x-api-key"]
        echo(peer) if sent == key else peer.respond(401, {"detail": f"{sent} has expired"})

    return gateway


def keys_seen(server):
    return [request.headers["x-api-key"] for request in server.requests]


@pytest.mark.parametrize("is_async", [False, True])
async def test_the_function_is_asked_for_each_request(ask, serve, is_async):
    server, next_key = serve(), numbered_keys()

    async def awaited():
        await asyncio.sleep(0)
        return next_key() + "\n"

    connect(server.url, awaited if is_async else next_key)
    await ask(session_id="same")
    await ask(session_id="same")
    first, second = keys_seen(server)
    assert first != second
    assert server.requests[1].headers["authorization"] == f"Bearer {second}"


async def test_a_refused_key_is_replaced_and_the_run_happens_once(ask, serve):
    server, current = serve(), ["old"]

    def expire(peer):
        current[0] = "new"
        accepting("new")(peer)

    server.handler = expire
    connect(server.url, lambda: current[0])
    assert (await ask()).answer == "hi"
    assert keys_seen(server) == ["old", "new"]


async def test_a_key_that_has_not_changed_is_not_sent_again(ask, serve):
    server = serve(accepting("another"))
    connect(server.url, lambda: "same")
    with pytest.raises(RemoteError, match="401"):
        await ask()
    assert keys_seen(server) == ["same"]


async def test_there_is_one_more_try_and_no_key_in_its_error(ask, serve):
    server = serve(accepting("none of them"))
    connect(server.url, numbered_keys())
    with pytest.raises(RemoteError, match=r"401: \*\*\* has expired") as caught:
        await ask()
    assert len(server.requests) == 2
    assert b"rotating-key" not in pickle.dumps(caught.value)


async def test_a_403_does_not_ask_again(ask, serve):
    server = serve(lambda peer: peer.respond(403))
    connect(server.url, numbered_keys())
    with pytest.raises(RemoteError, match="403"):
        await ask()
    assert len(server.requests) == 1


async def test_a_request_that_waited_out_a_429_has_a_fresh_key(mode, serve):
    server = serve(in_turn(lambda peer: peer.respond(429), echo))
    connect(server.url, numbered_keys())
    await mode.run(Agent("a"), "hi")
    assert keys_seen(server) == ["rotating-key-1", "rotating-key-2"]


async def test_the_key_of_a_stream_is_masked_after_many_newer_ones(mode, serve):
    rotated = threading.Event()

    def handler(peer):
        if not peer.is_socket:
            return echo(peer)
        peer.accept()
        peer.send(event("token", content="first"))
        rotated.wait(60)
        return peer.send(event("error", message=f"{peer.headers['x-api-key']} was revoked"))

    connect(serve(handler).url, numbered_keys())
    await anext(stream := mode.stream(Agent("a"), "hi", via="websocket"))
    for _ in range(150):
        await mode.run(Agent("a"), "hi")
    rotated.set()
    with pytest.raises(RemoteError, match=r": \*\*\* was revoked"):
        await collect(stream)


def broken():
    raise OSError("the vault refused the token s3cret")


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (broken, "api_key function raised OSError$"),
        (lambda: None, "api_key function returned no key"),
        (lambda: " ", "api_key function returned no key"),
        (lambda: b"s3cret", "must be text"),
        (lambda: "s3cret\r\nX-Other: 1", "line break"),
    ],
)
async def test_a_function_that_gives_no_key_sends_nothing(ask, serve, function, cause):
    server = serve()
    connect(server.url, function)
    with pytest.raises(ConfigurationError, match=cause) as caught:
        await ask()
    assert "s3cret" not in str(caught.value)
    assert server.connections == 0


async def test_the_timeout_covers_the_function(ask, serve):
    async def stuck():
        await asyncio.sleep(60)

    connect(serve().url, stuck)
    with pytest.raises(RemoteTimeoutError):
        await ask(timeout=0.1)


async def test_the_node_client_and_a_bound_agent_that_was_pickled(mode, serve, monkeypatch):
    server = serve()
    monkeypatch.setenv("SOME_KEY", "from-the-environment")
    function = functools.partial(os.getenv, "SOME_KEY")
    await mode.client(server.url, function).agents.run("a", "hi")
    (agent := Agent("a")).bind(server.url, function)
    await mode.run(agent, "hi")
    await mode.run(pickle.loads(pickle.dumps(agent)), "hi")
    assert keys_seen(server) == ["from-the-environment"] * 3
