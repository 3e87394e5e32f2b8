"""Who may call the tool endpoint, in each framework. The test plays the node."""

import asyncio
import base64
import json
import time
import types

import httpx
import pytest
from fastapi import FastAPI

from astromesh_adk import Agent, ConfigurationError, RemoteError, RunContext, connect, serve_tools
from astromesh_adk.contrib.asgi import tools_app
from tests.support.hosting import SECRET
from tests.support.processes import run_python
from tests.support.server import Server


@pytest.fixture
def app():
    """A FastAPI app that serves two agents, and a way to get a run's real credential."""
    calls = []

    def orders(ctx: RunContext, note: str = "") -> object:
        calls.append(ctx.context)
        return ctx.context

    def salaries() -> None:
        calls.append("salaries")

    shop, payroll = Agent("shop", tools=[orders]), Agent("payroll", tools=[salaries])
    api = FastAPI()
    api.mount("/agent-tools", tools_app(shop, payroll))

    def post(path, credential, content=b"{}", method="POST"):
        async def send():
            headers = {} if credential is None else {"X-Api-Key": credential}
            async with httpx.AsyncClient(transport=httpx.ASGITransport(api)) as client:
                url = f"http://app/agent-tools/call{path}"
                return await client.request(method, url, headers=headers, content=content)

        return asyncio.run(send())

    def credential(agent=shop, secret=SECRET, **options):
        connect(node.url, tools_url="http://app/agent-tools", tools_secret=secret)
        agent.run_sync("hi", context={"user": 7}, **options)
        connect(node.url, tools_url="http://app/agent-tools", tools_secret=SECRET)
        return node.requests[-1].json["connections"][f"app_tools:{agent.name}"]["api_key"]

    with Server() as node:
        yield types.SimpleNamespace(**locals())


def test_a_runs_credential_opens_its_agents_tools(app):
    response = app.post("/orders", app.credential(), b"")
    assert response.status_code == 203
    assert response.json() == {"user": 7}


def test_any_other_credential_gets_401_and_runs_nothing(app):
    good = app.credential()
    payload, _, signature = good.partition(".")
    claims = json.loads(base64.urlsafe_b64decode(payload + "=="))
    altered = base64.urlsafe_b64encode(json.dumps(claims | {"context": {"user": 8}}).encode())
    for credential in [
        None,
        "",
        payload,
        f"{payload}.",
        good[:-1],
        f"{altered.decode().rstrip('=')}.{signature}",
        f"{good}é".encode(),
        app.credential(secret="another secret of 32 characters or more"),
        app.credential(app.payroll),
        app.credential(Agent("stranger", tools=[app.orders])),
    ]:
        assert app.post("/orders", credential).status_code == 401, credential
    assert app.calls == []


def test_a_credential_expires_with_its_runs_deadline(app, monkeypatch):
    credential, now = app.credential(timeout=50), time.time()
    monkeypatch.setattr(time, "time", lambda: now + 40)
    assert app.post("/orders", credential).status_code == 203
    monkeypatch.setattr(time, "time", lambda: now + 51)
    assert app.post("/orders", credential).status_code == 401


async def test_a_batchs_credential_expires_with_the_deadline_that_waiting_has_moved(mode, serve):
    def ping(): ...

    def limited(peer):
        payload = peer.json["connections"]["app_tools:shop"]["api_key"].partition(".")[0]
        expiries.append(json.loads(base64.urlsafe_b64decode(payload + "=="))["expires"])
        if len(expiries) == 1:
            peer.respond(429, {"detail": "slow down"}, headers={"Retry-After": "0.2"})
        else:
            peer.answer("Done.")

    expiries = []
    connect(serve(limited).url, tools_url="http://app", tools_secret=SECRET)
    await mode.run_many(Agent("shop", tools=[ping]), ["hi"], timeout=50)
    assert expiries[0] + 0.1 < expiries[1] < time.time() + 50


def test_a_run_that_failed_has_its_credential_revoked(app):
    app.node.handler = lambda peer: peer.respond(502, {"detail": "gateway"})
    with pytest.raises(RemoteError, match="502"):
        app.credential()
    credential = app.node.requests[-1].json["connections"]["app_tools:shop"]["credential"]
    assert app.post("/orders", credential).status_code == 401


@pytest.mark.parametrize("body", [b"{", b"[]", b"7", b'{"note": 1e999}', b"\xff", b"[" * 100_000])
def test_a_malformed_body_runs_nothing(app, body):
    assert "bad arguments" in app.post("/orders", app.credential(), body).json()["error"]
    assert app.calls == []


def test_the_body_has_a_limit(app):
    def body(size):
        return b'{"note":"%s"}' % (b"x" * (size - 11))

    assert app.post("/orders", app.credential(), body(2**20)).status_code == 203
    assert app.post("/orders", app.credential(), body(2**20 + 1)).status_code == 413
    assert app.post("/orders", app.credential(), method="GET").status_code == 405
    assert len(app.calls) == 1


def test_a_credential_fits_a_servers_header_limit(app):
    connect(app.node.url, tools_url="http://app", tools_secret=SECRET)
    for length in (0, 1100, 1200, 50_000):
        app.shop.run_sync("q" * length, context={"note": "é" * 2042})
        assert len(app.node.requests[-1].json["connections"]["app_tools:shop"]["api_key"]) < 7500


def test_a_long_query_that_cannot_be_found_is_not_taken_for_an_empty_one(app):
    def echo(ctx: RunContext) -> str:
        return f"{ctx.context['user']} asked {ctx.query}"

    app.shop.tools.append(echo)
    connect(app.node.url, tools_url="http://app", tools_secret=SECRET)
    app.shop.run_sync("q" * 10_000, context={"user": 7})  # which clears its query as it ends
    credential = app.node.requests[-1].json["connections"]["app_tools:shop"]["api_key"]
    assert app.post("/echo", credential).status_code == 424
    assert app.post("/orders", credential).json() == {"user": 7}


def test_there_is_no_default_secret():
    run_python(
        """
        import pytest
        from astromesh_adk import Agent, ConfigurationError, connect
        from tests.support.server import Server

        def ping(): ...

        with Server() as node, pytest.raises(ConfigurationError, match="needs a tools_secret"):
            connect(node.url, tools_url="http://app")
            Agent("shop", tools=[ping]).run_sync("hi")
        assert node.requests == []
        """
    )
    with pytest.raises(ConfigurationError, match="32 characters"):
        connect("http://node", tools_secret="short")


def test_serve_tools_answers_only_while_the_run_is_in_progress():
    def ping() -> str:
        return "pong"

    def call_back(peer):
        connection = peer.json["connections"]["app_tools:shop"]
        url, headers = f"{connection['base_url']}/ping", {"X-Api-Key": connection["api_key"]}
        again.append(lambda body=b"": httpx.post(url, headers=headers, content=body))
        peer.answer(f"{again[0]().json()} {again[0](b' ' * (2**20 + 1)).status_code}")

    agent, again = Agent("shop", tools=[ping]), []
    with Server(call_back) as node, serve_tools(agent):
        agent.bind(node.url)
        assert agent.run_sync("hi").answer == "pong 413"
        assert again[0]().status_code == 401
