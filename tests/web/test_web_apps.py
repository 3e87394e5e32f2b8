"""The FastAPI example on the real node, and what a node sees when a browser leaves."""

import json
import threading

import httpx
import pytest
import websocket

from tests.support.apps import gunicorn, uvicorn
from tests.support.modes import Blocking, eventually
from tests.support.nodes import start_node
from tests.support.processes import ROOT
from tests.support.server import Server, hang
from tests.support.sse import parse_sse

ANSWER = "uno\n\nevent: done\n<b>dós</b>"


class HeldModel:
    """Calls a tool, and gives its answer only when the test has seen that."""

    def __init__(self):
        self.release = threading.Semaphore(0)

    def __call__(self, peer):
        message = {"tool_calls": [{"id": "1", "function": {"name": "datetime_now"}}]}
        if peer.json["messages"][-1]["role"] == "tool":
            message = {"content": ANSWER if self.release.acquire(timeout=15) else "BUFFERED"}
        peer.respond(200, {"choices": [{"message": message}]})


@pytest.fixture(scope="module")
def held():
    with Server(HeldModel()) as model:
        primary = {"provider": "openai_compat", "endpoint": model.url, "api_key": "none"}
        spec = {
            "model": {"primary": primary},
            "tools": [{"type": "builtin", "name": "datetime_now"}],
        }
        with start_node({"clock": spec}) as node:
            yield node.url, model


@pytest.fixture(scope="module")
def example(held):
    with uvicorn("fastapi_chat:app", ROOT / "examples", ASTROMESH_URL=held[0]) as url:
        yield url


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [("GET", "/stream?q=hi", None), ("POST", "/chat/", {"id": "c", "message": "hi"})],
)
def test_the_first_event_arrives_before_the_last_is_sent(held, example, method, path, body):
    _, model = held
    text = ""
    with httpx.Client(base_url=example, timeout=30) as browser:
        browser.post("/visit").raise_for_status()
        with browser.stream(method, path, json=body) as response:
            for piece in response.iter_text():
                text += piece
                if '"tool":"datetime_now"' in piece:
                    model.handler.release.release()
    events = [(event["event"], json.loads(event["data"])["meta"]) for event in parse_sse(text)]
    assert events[:2] == [("start", {}), ("chunk", {"tool": "datetime_now"})]
    assert events[-1] == ("done", {"answer": ANSWER})


def test_the_fastapi_websocket(held, example):
    _, model = held
    socket = websocket.create_connection(f"{example.replace('http', 'ws')}/socket")
    for _ in range(2):
        socket.send("hi")
        assert json.loads(socket.recv())["meta"] == {"tool": "datetime_now"}
        model.handler.release.release()
        token, done = json.loads(socket.recv()), json.loads(socket.recv())
        assert token["text"] == ANSWER
        assert done["event"] == "done"
    socket.close()


@pytest.mark.parametrize(
    ("server", "app"), [(gunicorn, "django_wsgi"), (uvicorn, "django_asgi"), (uvicorn, "starlette")]
)
def test_heartbeats_and_a_cancelled_run_that_closes_the_nodes_socket(serve, server, app):
    silent = serve(hang)
    with server(f"tests.support.quick_heartbeats:{app}", ROOT, ASTROMESH_URL=silent.url) as url:
        assert httpx.head(url, timeout=30).status_code == 204
        with httpx.stream("GET", url) as response:
            lines = response.iter_lines()
            assert next(lines) == "id: start"
            assert any('"first"' in line for line in lines)
            assert any(line.startswith(":") for line in lines)
        Blocking.drive(eventually(Blocking(), lambda: silent.hangups))
    assert len(silent.requests) == 1
