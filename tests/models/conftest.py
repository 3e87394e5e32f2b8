import contextlib

import pytest

from astromesh_adk import Agent
from tests.support.server import Server


@pytest.fixture
def on():
    """Makes an agent whose model is a loopback server, and returns both."""
    with contextlib.ExitStack() as servers:

        def on(handler, config=(), model="vllm/x", **options):
            server = servers.enter_context(Server(handler))
            settings = {"endpoint": server.url, **dict(config)}
            return Agent("a", model, model_config=settings, **options), server

        yield on


@pytest.fixture(params=["http", "websocket"], ids=["run", "stream"])
def transport(request):
    return request.param


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr("astromesh_adk._http.retries._FIRST_BACKOFF", 0.001)
