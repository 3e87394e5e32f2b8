"""A user's program: uses the extra that it is told to, and fails if that does not work."""

import os
import socket
import sys

from astromesh_adk import ADKError, Agent, LocalRuntime, RemoteError, connect, tool

extra, node_url, model_url, closed_port = sys.argv[1:]
connect(node_url)
echo = Agent("echo")


def run_locally(*tools):
    local = Agent("a", "openai/gpt-4o-mini", tools=tools, model_config={"endpoint": model_url})
    return local.run_sync("a", runtime=LocalRuntime())


def failure_of(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except ADKError as error:
        if isinstance(error, ImportError):
            raise
        return error
    raise AssertionError("It did not fail.")


def asgi():
    from astromesh_adk.contrib.asgi import chat_app

    assert callable(chat_app(echo, owner=str))


def celery():
    from astromesh_adk.contrib.celery import agent_task  # isort: skip
    from celery import Celery

    app = Celery(broker="memory://", backend="cache+memory://")
    assert agent_task(app, echo).apply(["a"]).get()["answer"] == "You said: a"


def cli():
    from astromesh_adk.cli import main

    assert main(["agents", "--url", node_url]) == 0


def django():
    from astromesh_adk.contrib.django import sse_response  # isort: skip
    from django.conf import settings
    from django.test import RequestFactory

    settings.configure()
    assert b"You said: a" in b"".join(sse_response(RequestFactory().get("/"), echo, "a"))


def node():
    from astromesh_adk.testing import local_node

    with local_node() as own:
        connect(own.url)
        assert echo.run_sync("a").answer == "You said: a"


def prices():
    assert run_locally().cost > 0


def progress():
    assert echo.run_many_sync(["a"], progress=True)[0].answer == "You said: a"


def redis():
    os.environ["ASTROMESH_STORE"] = f"redis://127.0.0.1:{closed_port}"
    waits = tool(name="waits", description="Waits.", requires_approval=True)(lambda: None)
    assert "store" in str(failure_of(run_locally, waits))


def socks():
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        connect(node_url, proxy=f"socks5://127.0.0.1:{proxy.getsockname()[1]}")
        assert isinstance(failure_of(echo.run_sync, "a", timeout=3), RemoteError)
        assert proxy.accept()[0].recv(1) == b"\x05"  # the version, which opens the greeting


globals()[extra]()
