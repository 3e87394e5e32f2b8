"""Our ASGI apps, mounted in a FastAPI app that is behind a proxy."""

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from astromesh_adk import Agent
from astromesh_adk.contrib.asgi import chat_app, tools_app
from astromesh_adk.testing import fake_agents
from tests.support.hosting import SECRET


def ping() -> str:
    return "pong"


@pytest.mark.filterwarnings("ignore:The `root_path` parameter is deprecated")
@pytest.mark.parametrize("prefix", ["", "/api"], ids=["stripped", "kept"])
def test_a_root_path_does_not_hide_the_routes(prefix):
    app, agent = FastAPI(root_path="/api"), Agent("a", tools=[ping])
    app.mount("/chat", chat_app(agent, owner=lambda request: "ann"))
    app.mount("/tools", tools_app(agent, secret=SECRET))
    with TestClient(app) as client, fake_agents({"a": "Hello"}):
        assert "Hello" in client.post(f"{prefix}/chat/", json={"id": "c", "message": "hi"}).text
        assert "Hello" in client.get(f"{prefix}/chat/c/stream").text
        assert client.post(f"{prefix}/tools/call/ping", json={}).status_code == 401
