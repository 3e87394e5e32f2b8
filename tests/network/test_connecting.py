"""Where a call goes, and what goes with it."""

import asyncio
import base64
import dataclasses
import datetime
import decimal
import enum
import hashlib
import logging
import pickle
import ssl
import traceback
import uuid

import httpx
import pydantic
import pytest
import respx
from django.utils.functional import lazystr
from django.utils.safestring import mark_safe
from opentelemetry.instrumentation.httpx import HTTPXClientInstrumentor
from opentelemetry.sdk.trace import TracerProvider

from astromesh_adk import (
    Agent,
    ConfigurationError,
    LocalRuntime,
    RemoteError,
    RemoteUnavailableError,
    agent,
    connect,
    disconnect,
    remote,
)
from astromesh_adk._core import json as our_json
from tests.support.modes import collect
from tests.support.server import dead_url

KEY = "ask-0123456789"


def named(name):
    return lambda peer: (peer.accept(), peer.answer(name))


@pytest.fixture
def helper():
    @agent(name="helper")
    def helper(ctx):
        return "local"

    return helper


async def test_the_four_levels_and_runtime(mode, ask, serve, helper):
    async def answer(**options):
        return (await ask(agent=helper, **options)).answer

    bound, outer, inner, _ = (serve(named(n)).url for n in ("bind", "outer", "inner", "connect"))
    assert await answer() == "connect"
    async with mode.block(remote(outer)):
        with remote(inner):
            assert await answer() == "inner"
            helper.bind(remote=bound, api_key=None)
            assert await answer() == "bind"
            assert await answer(runtime=LocalRuntime()) == "local"
            helper.bind(None, None)
        assert await answer() == "outer"
    assert await answer() == "connect"
    disconnect()
    assert await answer() == "local"


async def test_concurrent_callers_each_keep_their_own_scope(mode, ask, serve):
    scopes = {name: remote(serve(named(name)).url) for name in "abcd"}

    async def caller(name):
        with scopes[name]:  # two callers share each instance
            await mode.sleep(0.02)
            return (await ask()).answer

    assert await mode.gather(map(caller, "abcdabcd")) == list("abcdabcd")


async def test_the_target_and_context_are_fixed_at_the_call(mode, serve):
    scoped, _ = serve(named("scoped")), serve(named("global"))
    context = {"items": [1]}
    with remote(scoped.url):
        run, stream = mode.run(Agent("a"), "hi", context=context), mode.stream(Agent("a"), "hi")
    context["items"].append(2)
    assert (await run).answer == "scoped"
    assert await collect(stream.text()) == ["scoped"]
    assert scoped.requests[0].json["context"] == {"items": [1]}


async def test_a_node_that_is_down_never_means_local(ask, helper):
    connect(dead_url())
    with pytest.raises(RemoteUnavailableError):
        await ask(agent=helper)


async def test_a_handle_with_no_connection_says_how_to_connect(ask):
    with pytest.raises(ConfigurationError, match=r"connect\(url, api_key\)"):
        await ask()


async def test_the_wire(ask, transport, serve):
    server = serve()
    first, second = await ask("one"), await ask("two", origin="agent", session_id="mine")
    human, machine = server.requests
    if transport == "http":
        assert (human.method, human.target) == ("POST", "/v1/agents/echo/run")
        assert human.json == {"query": "one", "session_id": first.session_id}
    else:
        assert human.target == f"/v1/ws/agent/echo?session_id={first.session_id}"
        assert human.json == {"query": "one"}
    assert (machine.json["origen"], machine.session_id, second.session_id) == (
        "agente",
        "mine",
        "mine",
    )
    assert len({first.session_id, (await ask()).session_id, "default"}) == 3


async def test_cost_adds_up_over_the_models(ask, serve):
    usage = {"tokens_in": 3, "tokens_out": 4, "by_model": [{"cost": 0.25}, {"cost": 0.5}]}
    serve(lambda peer: peer.answer(peer.accept(), usage=usage, added_by_a_newer_node=1))
    assert (await ask()).cost == 0.75


@pytest.mark.parametrize("typed", [KEY, f"{KEY}\n", f"\ufeff {KEY}\r\n", "", None])
async def test_both_key_headers_or_neither(ask, serve, typed):
    server = serve()
    connect(server.url, typed)
    await ask()
    sent = [server.requests[0].headers.get(name) for name in ("authorization", "x-api-key")]
    assert sent == ([f"Bearer {KEY}", KEY] if typed else [None, None])


async def test_the_environments_key_goes_to_the_environments_node(ask, serve, monkeypatch):
    configured, other = serve(), serve()
    monkeypatch.setenv("ASTROMESH_URL", f"{configured.url}/\n")
    monkeypatch.setenv("ASTROMESH_API_KEY", KEY)
    for arguments in ((), (configured.url,), (other.url,)):
        connect(*arguments)
        await ask()
    sent = [request.headers.get("x-api-key") for request in configured.requests + other.requests]
    assert sent == [KEY, KEY, None]


@pytest.mark.parametrize("malformed", ["node:8000", "http://node:port", "http://["])
async def test_a_malformed_variable_matters_only_if_it_is_used(ask, serve, monkeypatch, malformed):
    server = serve()
    monkeypatch.setenv("ASTROMESH_URL", malformed)
    monkeypatch.setenv("ASTROMESH_API_KEY", KEY)
    with pytest.raises(ConfigurationError, match="ASTROMESH_URL"):
        connect()
    connect(server.url)
    assert (await ask()).answer == "hi"
    assert "x-api-key" not in server.requests[0].headers


async def test_a_session_has_one_header_on_every_way_to_the_node(mode, serve):
    server = serve()
    await mode.run(Agent("a"), "hi", "año 1")
    await collect(mode.stream(Agent("b"), "hi", "año 1", via="websocket"))
    await mode.client().agents.run("c", "hi", session_id="año 1")
    await mode.run(Agent("a"), "hi", "año 2")
    *same, other = (request.headers["x-astromesh-session"] for request in server.requests)
    assert same == [hashlib.sha256("año 1".encode()).hexdigest()[:32]] * 3
    assert other not in same


@pytest.mark.parametrize(
    ("typed", "prefix"),
    [
        ("http://{}/", ""),
        ("http://{}/v1", ""),
        ("  HTTP://{}/v1/\n", ""),
        ("http://{}/gate/way/", "/gate/way"),
        ("http://{}/a b/v1", "/a%20b"),
    ],
)
@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
async def test_urls_as_people_type_them(ask, serve, typed, prefix, host):
    server = serve(host=host)
    address = server.url.removeprefix("http://")
    connect(typed.format(address))
    assert (await ask()).metadata["remote"] == server.url + prefix
    assert server.requests[0].target.startswith(f"{prefix}/v1/")
    assert server.requests[0].headers["host"] == address


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "ASTROMESH_URL"),
        ({"url": "localhost:8000"}, "scheme"),
        ({"url": KEY}, "scheme"),
        ({"url": f"https://me:{KEY}@node"}, "password"),
        ({"url": f"https://node?token={KEY}"}, "query"),
        ({"url": "http://node:port"}, "port"),
        ({"url": "http://"}, "host"),
        ({"url": "http://node", "api_key": f"{KEY}\r\nX-Other: 1"}, "line break"),
        ({"url": "http://node", "headers": {"X-A": f"{KEY}\nX-B: 1"}}, "line break"),
        ({"url": "http://node", "headers": {"X A": "1"}}, "header name"),
        ({"url": "http://node", "api_key": KEY, "headers": {"x-api-key": "1"}}, "cannot set"),
        ({"url": "http://node", "api_key": str, "headers": {"x-api-key": "1"}}, "cannot set"),
        ({"url": "http://node", "headers": dict}, "mapping.*a function as api_key"),
        ({"url": "http://node", "headers": [("X-A", "1")]}, "mapping, not list"),
        ({"url": "http://node", "verify": "no-such.pem"}, "no CA file"),
        ({"url": "http://node", "proxy": f"socks4://me:{KEY}@proxy"}, "or socks5://"),
        ({"url": "http://node", "max_bytes": 0}, "max_bytes"),
        ({"url": "http://node", "timeout": 5}, "no option timeout"),
    ],
)
def test_a_bad_connection_is_refused_at_once(arguments, cause):
    with pytest.raises(ConfigurationError, match=cause) as caught:
        connect(**arguments)
    assert KEY not in str(caught.value)


@pytest.mark.parametrize("name", ["", ".", "..", "x/pause#", "\ud800", 7])
async def test_a_name_that_would_reach_another_route_is_refused(mode, serve, name):
    server = serve()
    with pytest.raises(ConfigurationError, match="name"):
        Agent(name)
    if name != 7:
        with pytest.raises(ConfigurationError, match="agent_name"):
            await mode.client().agents.delete(name)
    assert server.requests == []


async def test_context_takes_everyday_values(mode, serve):
    class Colour(enum.Enum):
        RED = "red"

    @dataclasses.dataclass
    class Point:
        x: int

    class Customer(pydantic.BaseModel):
        name: str

    server = serve()
    values = {
        "2027-01-02T03:04:05": datetime.datetime(2027, 1, 2, 3, 4, 5),
        "1.10": decimal.Decimal("1.10"),
        "00000000-0000-0000-0000-000000000001": uuid.UUID(int=1),
        "red": Colour.RED,
        "lazy": lazystr("lazy"),
        "safe": mark_safe("safe"),
    }
    context = {"texts": list(values.values()), "point": Point(1), "customer": Customer(name="A")}
    await mode.run(Agent("a"), lazystr("hi"), context=context)
    sent = {"texts": list(values), "point": {"x": 1}, "customer": {"name": "A"}}
    assert server.requests[0].json["context"] == sent


async def test_context_is_encoded_once(mode, serve, monkeypatch):
    server, encoded, encode = serve(), [], our_json._strict_json
    monkeypatch.setattr(our_json, "_strict_json", lambda v: encoded.append(v) or encode(v))
    context = {"marker": ["ñ", None, {"context": 1.5}]}
    await mode.run(Agent("a"), 'a "query"}', "s", context, connections={"erp": {"pin": "1"}})
    assert server.requests[0].body.count(b'"context"') == 2
    assert server.requests[0].json == {
        "query": 'a "query"}',
        "session_id": "s",
        "context": context,
        "connections": {"erp": {"pin": "1"}},
    }
    assert repr(encoded).count("marker") == 1


CIRCULAR = {}
CIRCULAR["self"] = CIRCULAR


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"context": {"a": [1, float("nan")]}}, r"context\['a'\]\[1\].*NaN"),
        ({"context": {"a": {"b": "\ud800"}}}, r"context\['a'\]\['b'\].*surrogate"),
        ({"context": {"a": object()}}, r"context\['a'\].*object"),
        ({"context": {"a": b"bytes"}}, r"context\['a'\].*bytes"),
        ({"context": CIRCULAR}, "circular"),
        ({"context": ["a"]}, "mapping"),
        ({"query": ["a"]}, "query must be text"),
        ({"query": "\udc00"}, "query.*surrogate"),
        ({"session_id": ""}, "session_id"),
        ({"timeout": 0}, "timeout"),
        ({"origin": "robot"}, "origin"),
        ({"runtime": "local"}, "runtime"),
        ({"retries": 3}, "retries"),
    ],
)
async def test_what_cannot_be_sent_is_refused_by_name(ask, serve, options, cause):
    server = serve()
    with pytest.raises(ConfigurationError, match=cause):
        await ask(**options)
    assert server.connections == 0


async def test_tls_with_a_private_authority(ask, serve, tls, ca_file, monkeypatch):
    server = serve(tls=tls)
    with pytest.raises(RemoteUnavailableError, match="certificate"):
        await ask()
    for verify in (ca_file, ssl.create_default_context(cafile=ca_file), False):
        connect(server.url, verify=verify)
        assert (await ask()).answer == "hi"
    monkeypatch.setenv("SSL_CERT_FILE", str(ca_file))
    connect(server.url)
    assert (await ask()).answer == "hi"


async def test_a_client_certificate(ask, serve, tls, authority, ca_file):
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    url = serve(tls=tls).url
    context = ssl.create_default_context(cafile=ca_file)
    authority.issue_cert("client").configure_cert(context)
    connect(url, verify=context)
    assert (await ask()).answer == "hi"
    connect(url, verify=ca_file)  # must not reuse the connection that showed a certificate
    with pytest.raises(RemoteError):
        await ask()


async def test_nothing_of_one_connection_reaches_another(ask, serve):
    cookie = {"Set-Cookie": "who=first; Domain=127.0.0.1"}
    server = serve(lambda peer: peer.answer(peer.accept(cookie), cookie))
    with remote(server.url, KEY, headers={"X-Tenant": "first"}):
        await ask()
    await ask()
    assert server.requests[0].headers["x-tenant"] == "first"
    assert not server.requests[1].headers.keys() & {"cookie", "x-tenant", "x-api-key"}


async def test_a_gateways_unusual_cookie_is_ignored(ask, serve):
    cookie = {"Set-Cookie": "ann@example.com=1; Path=/"}
    serve(lambda peer: peer.answer(peer.accept(cookie), cookie))
    assert (await ask()).answer == "hi"


async def test_a_proxy_that_refuses(ask, serve):
    proxy = serve(lambda peer: peer.respond(407))
    connect(dead_url().replace("http", "https"), proxy=proxy.url.replace("//", "//me:p%40ss@"))
    with pytest.raises(RemoteUnavailableError, match="407"):
        await ask()
    login = proxy.requests[0].headers["proxy-authorization"].removeprefix("Basic ")
    assert base64.b64decode(login) == b"me:p@ss"


async def test_a_key_is_in_no_error_log_or_repr(mode, ask, serve, caplog):
    caplog.set_level(logging.DEBUG)
    server = serve(lambda peer: peer.respond(401, {"detail": {"message": f"Bad key {KEY}"}}))
    connect(server.url, KEY)
    with pytest.raises(RemoteError, match=r"Bad key \*\*\*") as caught:
        await ask("a private question")
    assert "/v1/" in "".join(r.getMessage() for r in caplog.records if r.name == "astromesh_adk")
    (bound := Agent("a")).bind(server.url, KEY)
    shown = [
        caplog.text,
        traceback.format_exception(caught.value)[-1],
        pickle.dumps(caught.value),
        [bound, vars(bound), remote(server.url, KEY), vars(mode.client())],
    ]
    assert KEY not in repr(shown)
    assert "private question" not in caplog.text


async def test_per_run_secrets_stay_out_of_errors(mode, serve):
    def refuse(peer):
        problem = {"loc": ["body", "query"], "msg": "Field required", "input": peer.json}
        peer.respond(422, {"detail": [problem]})

    serve(refuse)
    with pytest.raises(RemoteError, match=r"body\.query: Field required") as caught:
        await mode.client().agents.run("a", "hi", connections={"erp": {"pin": "4711-secret"}})
    assert b"4711-secret" not in pickle.dumps(caught.value)


async def test_respx_sees_the_requests(mode, serve):
    server = serve()
    with respx.mock:
        respx.post(f"{server.url}/v1/agents/a/run").mock(
            httpx.Response(200, json={"answer": "mock"})
        )
        assert (await mode.run(Agent("a"), "hi")).answer == "mock"


async def test_opentelemetry_sees_the_requests(mode, serve):
    server = serve()
    HTTPXClientInstrumentor().instrument(tracer_provider=TracerProvider())
    try:
        await mode.run(Agent("a"), "hi")
    finally:
        HTTPXClientInstrumentor().uninstrument()
    await mode.run(Agent("a"), "hi")
    assert ["traceparent" in request.headers for request in server.requests] == [True, False]


def test_a_task_made_inside_a_scope_keeps_it(serve):
    scoped, _ = serve(named("scoped")), serve(named("global"))

    async def later():
        await asyncio.sleep(0.01)
        return await Agent("a").run("hi")

    async def main():
        async with remote(scoped.url):
            task = asyncio.create_task(later())
        return await task

    assert asyncio.run(main()).answer == "scoped"


async def test_a_str_enum_is_sent_as_its_value(ask, serve):
    server = serve()
    name = enum.Enum("Name", {"SUPPORT": "support"}, type=str).SUPPORT
    assert (await ask(name, Agent(name))).answer == "support"
    assert "/support" in server.requests[0].target


async def test_only_headers_that_may_be_secret_are_masked(ask, serve):
    server = serve(lambda peer: peer.respond(400, {"detail": "acme 1234 a-long-opaque-value"}))
    headers = {"X-Tenant": "acme", "X-Pin-Key": "1234", "X-Gate": "a-long-opaque-value"}
    connect(server.url, headers=headers)
    with pytest.raises(RemoteError) as caught:
        await ask()
    assert caught.value.detail == "acme *** ***"
