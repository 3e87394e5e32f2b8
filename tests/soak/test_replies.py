"""Damaged replies give a result or an `ADKError`, soon and in little memory."""

import collections
import gzip
import random
import socket
import time
import tracemalloc

import pytest

from astromesh_adk import ADKError, Agent, LocalRuntime, connect
from tests.soak.gauges import Gauges
from tests.support.modes import collect
from tests.support.server import PING, event, frame

ROUNDS, CALLS, SECONDS, MAX_BYTES = 10, 500, 20, 2**20
ANSWER = b'{"answer": "hi", "steps": [{"result": "r"}], "usage": {"tokens_in": 1}}'
DELTA = b'{"choices": [{"delta": {"content": "hi"}, "finish_reason": "stop"}]}'
EVENTS = b"data: %b\n\ndata: [DONE]\n\n" % DELTA
BOMB = gzip.compress(b" " * 50 * MAX_BYTES)
FRAMES = event("status") + frame(b"", PING) + event("token", content="hi")
FRAMES += frame(b'{"type": "done",', final=False) + frame(b'"answer": "hi"}', 0)
INSERTS = [b"\r\n", b"\n", b" ", b":", b",", b"-", b"\0", b"\xff", b"\x7f", b"9" * 30, b"9" * 5000]
INSERTS += [
    b"[" * 5000,
    b"\xc3\xb1",
    b"\r\nContent-Length: 5",
    b"\r\nSet-Cookie: a@b=c",
    b"\r\nTransfer-Encoding: chunked",
]


def response(body, *headers, status=b"200 OK", chunked=False):
    length = b"Transfer-Encoding: chunked" if chunked else b"Content-Length: %d" % len(body)
    body = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body) if chunked else body
    return b"\r\n".join([b"HTTP/1.1 " + status, length, *headers, b"", body])


REFUSALS = [
    response(b'{"detail": [{"loc": ["body"], "msg": "no"}]}', status=b"422 No"),
    response(b"<title>No</title>", b"Retry-After: 1 Jan 2099 00:00:00 GMT", status=b"429 No"),
    response(b"", b"Location: /elsewhere?a=b", b"Set-Cookie: a=b; Domain=c", status=b"302 Found"),
]
REPLIES = {
    "run": [
        response(ANSWER),
        b"HTTP/1.1 100 Continue\r\n\r\n" + response(ANSWER, chunked=True),
        response(gzip.compress(ANSWER, mtime=0), b"Content-Encoding: gzip"),
        response(BOMB, b"Content-Encoding: gzip"),
        response(BOMB, b"Content-Encoding: gzip", status=b"403 No", chunked=True),
    ],
    "model": [response(EVENTS, b"Content-Type: text/event-stream", chunked=True)] * 4,
}


def damaged(data, chance):
    for _ in range(chance.randint(0, 3)):
        place = chance.randrange(min(len(data), 400) + 1)
        added = chance.choice([b"", chance.randbytes(1), chance.choice(INSERTS)])
        data = data[:place] + added + data[place + chance.randint(0, 2) :]
    return data[: chance.randrange(len(data))] if chance.random() < 0.1 else data


@pytest.fixture
def peak_memory():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()


@pytest.mark.timeout(900)
async def test_soak(mode, serve, monkeypatch, peak_memory):
    monkeypatch.setattr("astromesh_adk._http.retries.MAX_RETRIES", 0)
    monkeypatch.setattr("astromesh_adk._http.retries.PATIENCE", -1)
    chance, counts, gauges = random.Random(0), collections.Counter(), Gauges()

    def handler(peer):
        plan = random.Random(seed)
        if peer.is_socket and plan.random() < 0.8:
            send = peer.send

            def send_everything(head):
                send(
                    damaged(head, plan) + FRAMES
                    if plan.random() < 0.5
                    else head + damaged(FRAMES, plan)
                )
                peer.socket.shutdown(socket.SHUT_WR)
                peer.wait_for_hangup()

            peer.send = send_everything
            peer.accept()
        else:
            peer.send(damaged(plan.choice(REPLIES.get(kind, []) * 3 + REFUSALS), plan))

    server = serve(handler, record=False)
    connect(server.url, max_bytes=MAX_BYTES)
    local = Agent("a", "openai/x", model_config={"endpoint": server.url})
    calls = {
        "run": lambda: mode.run(Agent("a"), "hi"),
        "socket": lambda: collect(mode.stream(Agent("a"), "hi", via="websocket")),
        "model": lambda: collect(mode.stream(local, "hi", runtime=LocalRuntime())),
    }
    for number in range(ROUNDS):
        for _ in range(CALLS):
            kind, seed, started = chance.choice(list(calls)), chance.random(), time.monotonic()
            try:
                await calls[kind]()
                counts[kind, "result"] += 1
            except ADKError:
                counts[kind, "error"] += 1
            assert time.monotonic() - started < SECONDS, (kind, seed)
        server.hangups.clear()
        gauges.read()
        if number == 0:
            tracemalloc.reset_peak()  # it had the imports in it
    print(f"\n{sorted(counts.items())}\npeak {peak_memory():,}")
    assert peak_memory() < 25 * MAX_BYTES
    assert len(counts) == 2 * len(calls)
    gauges.check()
