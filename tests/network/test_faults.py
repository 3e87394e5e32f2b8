"""What a faulty server, gateway or network can do to a call."""

import gzip
import json
import pickle
import socket
import threading
import time
import tracemalloc

import psutil
import pytest

from astromesh_adk import (
    Agent,
    AgentNotFoundError,
    ConfigurationError,
    ConnectionLostError,
    RemoteError,
    RemoteTimeoutError,
    RemoteUnavailableError,
    connect,
)
from tests.support.modes import collect, eventually
from tests.support.server import (
    CLOSE,
    PING,
    PONG,
    echo,
    event,
    frame,
    hang,
    in_turn,
    reserved_port,
)

PAGE = b"<html><head><title>Bad Gateway</title></head><body>" + b"<p>padding</p>" * 999
INVALID = [{"loc": ["body", "query"], "msg": "Field required", "input": {}}]
PROVIDER = {"error": "model_all_providers_failed", "message": "All failed", "hint": "Check it"}
TIMEOUT = {"error": "timeout", "agent": "a", "timeout_seconds": 3}
HUB = {"error": "quota", "message": "Used up"}


def status(code, body=b"", **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda peer: peer.respond(code, body, named)


@pytest.mark.parametrize(
    ("code", "body", "kind", "detail", "message"),
    [
        (400, {"detail": "Bad program"}, RemoteError, "Bad program", "400: Bad program"),
        (404, {"detail": "Not Found"}, AgentNotFoundError, "Not Found", "Not Found.*draft"),
        (502, {"detail": PROVIDER}, RemoteError, PROVIDER, "All failed: Check it"),
        (504, {"detail": TIMEOUT}, RemoteTimeoutError, TIMEOUT, "3 s"),
        (422, {"detail": INVALID}, RemoteError, INVALID, r"body\.query: Field required"),
        (500, b"Internal Server Error", RemoteError, "Internal Server Error", "Internal"),
        (401, b"", RemoteError, None, "answered 401"),
        (429, HUB, RemoteError, HUB, "quota: Used up"),
        (502, PAGE, RemoteError, PAGE.decode(), r"HTML page \(Bad Gateway\)"),
        (200, PAGE, RemoteError, PAGE.decode(), "HTML page"),
        (499, b"\x1b[2J\xff", RemoteError, "\x1b[2J\ufffd", r"499: \?\[2J"),
        (524, b"x" * 5000, RemoteError, "x" * 5000, "524: xxx"),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
async def test_error_responses(ask, serve, code, body, kind, detail, message):
    server = serve(status(code, body, Retry_After=900))
    with pytest.raises(RemoteError, match=message) as caught:
        await ask()
    error = pickle.loads(pickle.dumps(caught.value))
    assert (type(error), error.status, error.detail, error.url) == (kind, code, detail, server.url)
    assert code == 200 or error.retry_after == 900
    assert str(error) == str(caught.value)
    assert len(str(error)) < 450


@pytest.mark.parametrize("body", [b"", b"null", b"[]", {}, {"answer": None}, b"[" * 10**5])
async def test_a_200_that_is_not_a_run_result(mode, serve, body):
    serve(status(200, body))
    with pytest.raises(RemoteError, match="not what was asked for"):
        await mode.run(Agent("a"), "hi")


@pytest.mark.parametrize("code", [301, 302, 303, 304, 307, 308])
async def test_no_redirect_is_followed(ask, serve, code):
    elsewhere = serve()
    serve(status(code, Location=f"{elsewhere.url}/v1/ws/agent/echo"))
    with pytest.raises(RemoteError, match="Redirects are not followed") as caught:
        await ask()
    assert (caught.value.status, elsewhere.connections) == (code, 0)


@pytest.mark.parametrize(
    "ending",
    [
        lambda peer: None,
        lambda peer: peer.reset(),
        lambda peer: peer.send(b"\xff\xff garbage\r\n\r\n"),
        lambda peer: peer.send(
            event("done", answer="cut")[:-3]
            if peer.is_socket
            else peer.head(200, {"Content-Length": 9})
        ),
        lambda peer: peer.send(frame(b"\x03\xe8", CLOSE)),
    ],
    ids=["closed", "reset", "garbage", "cut short", "close frame"],
)
async def test_a_run_that_was_read_is_never_sent_again(ask, serve, ending):
    server = serve(in_turn(echo, lambda peer: (peer.accept(), ending(peer))))
    await ask()  # so that HTTP reuses a connection, which is when other clients send again
    with pytest.raises(ConnectionLostError, match="may have been carried out"):
        await ask()
    assert len(server.requests) == 2


@pytest.mark.parametrize("code", [500, 502, 503, 504])
async def test_a_post_is_not_retried(mode, serve, code):
    server = serve(status(code))
    with pytest.raises(RemoteError):
        await mode.run(Agent("a"), "hi")
    assert len(server.requests) == 1


@pytest.mark.parametrize("code", [429, 502, 503, 504])
async def test_a_get_is_retried_after_the_time_asked_for(mode, serve, code, caplog):
    caplog.set_level("DEBUG", "astromesh_adk")
    serve(in_turn(status(code, Retry_After=0.3), status(200, {"status": "new", "version": "9"})))
    started = time.monotonic()
    assert (await mode.client().health()).status == "new"
    assert time.monotonic() - started >= 0.3
    assert "retrying" in caplog.text


@pytest.mark.parametrize(
    ("handler", "requests"),
    [
        (status(503), 4),
        (status(500), 1),
        (status(503, Retry_After="Fri, 01 Jan 2100 00:00:00 GMT"), 1),
    ],
)
async def test_retries_end(mode, serve, handler, requests):
    server = serve(handler)
    with pytest.raises(RemoteError, match="answered 50"):
        await mode.client().health()
    assert len(server.requests) == requests


async def test_a_refused_connection_is_retried(ask, serve, caplog):
    caplog.set_level("DEBUG", "astromesh_adk")
    port, servers = reserved_port(), []
    connect(f"http://127.0.0.1:{port}")

    def start_at_the_first_retry(record):
        if "retrying" in record.msg and not servers:
            servers.append(serve(port=port))
        return True

    caplog.handler.addFilter(start_at_the_first_retry)
    try:
        assert (await ask()).answer == "hi"
    finally:
        caplog.handler.removeFilter(start_at_the_first_retry)
    assert len(servers[0].requests) == 1


@pytest.mark.parametrize("reply", [b"", b"\r\n", b"SSH-2.0\r\n"])
async def test_a_hangup_during_the_handshake_sent_nothing(mode, serve, reply):
    serve(lambda peer: peer.send(reply))
    with pytest.raises(RemoteUnavailableError):
        await collect(mode.stream(Agent("a"), "hi"))


@pytest.mark.slow
async def test_connections_are_reused_unless_closed_or_near_the_nodes_idle_limit(mode, serve):
    def answer_then_close(peer):
        echo(peer)
        peer.keep_alive = False

    server = serve(in_turn(echo, answer_then_close, echo))
    for _ in range(2):
        await mode.run(Agent("a"), "hi")
    assert server.connections == 1
    time.sleep(0.2)  # noqa: ASYNC251 (so that an event loop cannot see the hangup)
    await mode.run(Agent("a"), "hi")
    await mode.sleep(4.2)
    await mode.run(Agent("a"), "hi")
    assert (server.connections, len(server.requests)) == (3, 4)


def forever(opening, piece):
    def handler(peer):
        peer.send(opening(peer))
        for _ in range(3000):
            peer.send(piece)
            time.sleep(0.02)

    return handler


def opened(socket_bytes):
    def opening(peer):
        peer.accept()
        return socket_bytes if peer.is_socket else peer.head(200, {"Content-Length": 9999})

    return opening


@pytest.mark.parametrize(
    "handler",
    [
        lambda peer: peer.wait_for_hangup(),
        hang,
        forever(lambda peer: b"HTTP/1.1 200 OK\r\nX-Drip: ", b"x"),
        forever(opened(frame(b"x" * 9999)[:9]), b"x"),
        forever(opened(b""), frame(b"", PING)),
        forever(opened(b""), event("token", content="x")),
    ],
    ids=["unanswered", "silent", "dripping head", "dripping body", "only pings", "endless"],
)
@pytest.mark.timeout(9)  # far below the servers' own minute, and the connect timeout
async def test_the_timeout_covers_the_whole_call(mode, ask, serve, handler):
    server = serve(handler)
    with pytest.raises(RemoteTimeoutError, match=r"within 0\.3 s") as caught:
        await ask(timeout=0.3)
    assert isinstance(caught.value, TimeoutError)
    await eventually(mode, lambda: server.client_sockets() == 0)


@pytest.mark.timeout(9)
@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_the_timeout_covers_a_server_that_never_reads(ask, scheme):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        connect(f"{scheme}://127.0.0.1:{deaf.getsockname()[1]}", verify=False)
        with pytest.raises(RemoteTimeoutError):
            await ask("x" * 20_000_000, timeout=0.5)


@pytest.mark.slow
async def test_connecting_has_ten_seconds(mode):
    async def failure(call):
        with pytest.raises(RemoteUnavailableError) as caught:
            await call()
        return caught.value.url

    with socket.create_server(("127.0.0.1", 0)) as deaf:
        secure, plain = Agent("a"), Agent("a")
        urls = [f"{scheme}://127.0.0.1:{deaf.getsockname()[1]}" for scheme in ("https", "http")]
        secure.bind(urls[0], verify=False)
        plain.bind(urls[1])
        stream = mode.stream(plain, "hi", timeout=60)
        calls = lambda: mode.run(secure, "hi", timeout=60), lambda: collect(stream)
        assert await mode.gather(map(failure, calls)) == urls


async def test_a_silent_run_has_tcp_keep_alive(ask, serve):
    def inspect(peer):
        peer.accept()
        [ours] = [
            c for c in psutil.Process().net_connections() if c.laddr == peer.socket.getpeername()
        ]
        with socket.fromfd(ours.fd, ours.family, ours.type) as sock:
            peer.answer(str(sock.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)))

    serve(inspect)
    assert (await ask()).answer == "1"


@pytest.mark.slow
async def test_events_arrive_as_they_are_sent_and_pings_are_answered_unread(mode, serve):
    first_was_read, pongs = threading.Event(), []

    def handler(peer):
        peer.accept()
        peer.send(event("token", content="first"))
        first_was_read.wait(10)
        peer.send(event("token", content="more") * 500 + frame(b"there?", PING))
        pongs.append(peer.read_frame())
        peer.send(event("done", answer="more"))

    serve(handler)
    stream = mode.stream(Agent("a"), "hi", timeout=2)
    assert (await anext(stream)).content == "first"
    with pytest.raises(ConfigurationError, match="no result"):
        _ = stream.result
    first_was_read.set()
    await eventually(mode, lambda: pongs)
    assert pongs == [(PONG, b"there?")]
    await mode.sleep(2)  # an answer that came in time is not lost to a slow reader
    assert len(await collect(stream)) == 501


@pytest.mark.parametrize(
    "data", [b"not JSON", b"[1]", b"7", b"{}", b'"\xff"', b'{"type": "token"}', b'{"type": "done"}']
)
async def test_a_bad_frame(mode, serve, data):
    serve(lambda peer: (peer.accept(), peer.send(event("token", content="ok") + frame(data))))
    stream = mode.stream(Agent("a"), "hi")
    assert (await anext(stream)).content == "ok"
    with pytest.raises(RemoteError, match="sent a frame"):
        await anext(stream)


async def test_unknown_events_are_passed_over_and_fragments_joined(mode, serve):
    def handler(peer):
        peer.accept()
        peer.send(
            event("telemetry", content=1) + frame(b'{"type":"token","content":"\xc3', final=False)
        )
        peer.send(frame(b"", PING) + frame(b'\xb1"}', opcode=0) + event("done", answer=""))
        peer.wait_for_hangup()

    serve(handler)
    assert await collect(mode.stream(Agent("a"), "hi").text()) == ["ñ"]


async def test_a_20_mb_answer(ask, serve):
    answer = "x" * 20_000_000
    serve(lambda peer: (peer.accept(), peer.answer(answer)))
    assert (await ask()).answer == answer


async def test_gzip(mode, serve):
    serve(status(200, gzip.compress(json.dumps({"answer": "é"}).encode()), Content_Encoding="gzip"))
    assert (await mode.run(Agent("a"), "hi")).answer == "é"


def flood(opening, piece):
    def handler(peer):
        peer.accept()
        peer.send(opening(peer))
        for _ in range(2000):
            peer.send(piece)

    return handler


BLOCK = b"x" * 2**16
TOO_LARGE = {
    "announced body": ("run", flood(lambda peer: peer.head(200, {"Content-Length": 2**40}), BLOCK)),
    "endless body": ("run", flood(lambda peer: peer.head(200), BLOCK)),
    "endless error": ("run", flood(lambda peer: peer.head(500), BLOCK)),
    "gzip bomb": ("run", status(200, gzip.compress(bytes(50_000_000)), Content_Encoding="gzip")),
    "frame": ("stream", flood(lambda peer: b"\x81\x7f" + (2**40).to_bytes(8), BLOCK)),
    "fragments": ("stream", flood(lambda peer: frame(b"", final=False), frame(BLOCK, 0, False))),
    "backlog": ("stream", flood(lambda peer: b"", event("token", content=BLOCK.decode()))),
}


@pytest.mark.parametrize("case", TOO_LARGE)
async def test_past_the_limit_is_refused_in_bounded_memory(mode, serve, case):
    call, handler = TOO_LARGE[case]
    server = serve(handler)
    connect(server.url, max_bytes=2**20)
    tracemalloc.start()
    try:
        with pytest.raises(RemoteError, match=r"1,048,576 bytes \(max_bytes\)"):
            if call == "run":
                await mode.run(Agent("a"), "hi")
            await anext(stream := mode.stream(Agent("a"), "hi"))
            await eventually(mode, lambda: server.client_sockets() == 0)
            await anext(stream)
        assert tracemalloc.get_traced_memory()[1] < 25_000_000
    finally:
        tracemalloc.stop()


async def test_a_stream_that_is_read_may_total_more_than_the_limit(mode, serve):
    read = threading.Semaphore(0)

    def handler(peer):
        peer.accept()
        for _ in range(200):
            peer.send(event("token", content="x" * 400))
            read.acquire(timeout=10)
        peer.answer("")

    connect(serve(handler).url, max_bytes=1000)
    total = 0
    async for text in mode.stream(Agent("a"), "hi").text():
        total += len(text)
        read.release()
    assert total == 80_000


@pytest.mark.slow
async def test_channel_events_survive_drops_and_then_give_up(mode, serve):
    def sending(*ids):
        fields = {"ts": "", "agent": "a", "channel": "c", "direction": "sideways"}
        body = "".join(f"data: {json.dumps(fields | {'id': id})}\n\n" for id in ids).encode()
        headers = {"Content-Type": "text/event-stream", "Content-Length": 9999}
        return lambda peer: peer.send(peer.head(200, headers) + body)

    serve(in_turn(sending("1", "2"), status(503), sending("1", "2", "3")))
    ids = []
    with pytest.raises(ConnectionLostError):
        async for channel_event in mode.client().channels.events():
            ids.append(channel_event.id)
    assert ids == ["1", "2", "3"]


@pytest.mark.timeout(15)
async def test_names_are_resolved_inside_the_deadline(ask, serve, monkeypatch):
    server, resolve, release = serve(), socket.getaddrinfo, threading.Event()

    def lookup(host, port, *args, **kwargs):
        if host == "stuck.test":
            release.wait(60)
        addresses = ["127.0.0.2", "127.0.0.1"] if host.endswith(".test") else [host]
        return [found for address in addresses for found in resolve(address, port, *args, **kwargs)]

    monkeypatch.setattr(socket, "getaddrinfo", lookup)
    connect(f"http://node.test:{server.port}", proxy=False)
    assert (await ask()).answer == "hi"
    connect(f"http://stuck.test:{server.port}", proxy=False)
    with pytest.raises(RemoteTimeoutError):
        await ask(timeout=0.2)
    release.set()


async def test_large_bodies_reuse_and_cuts_over_tls(ask, transport, serve, tls, ca_file):
    text = "ñ" * 1_500_000
    server = serve(in_turn(echo, echo, lambda peer: peer.accept()), tls=tls)
    connect(server.url, verify=ca_file)
    assert [(await ask(query)).answer for query in (text, "hi")] == [text, "hi"]
    assert server.connections == (1 if transport == "http" else 2)
    with pytest.raises(ConnectionLostError):
        await ask()


async def test_a_certificate_for_another_host_is_refused(ask, serve, tls, ca_file):
    server = serve(tls=tls, host="127.0.0.2")
    connect(server.url, verify=ca_file, proxy=False)
    with pytest.raises(RemoteUnavailableError, match="mismatch"):
        await ask()
    assert server.requests == []
