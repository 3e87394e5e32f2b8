"""From the real node, through gunicorn and uvicorn, to an HTTP client."""

import json
import subprocess
import sys
import threading

import httpx
import pytest
import websocket

from tests.support.apps import DJANGO, gunicorn, uvicorn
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


@pytest.mark.parametrize(
    ("server", "app", "folder", "paths"),
    [
        (gunicorn, "chat.wsgi", DJANGO, ["stream", "stream-async"]),
        (uvicorn, "chat.asgi:application", DJANGO, ["stream", "stream-async"]),
        (uvicorn, "fastapi_chat:app", DJANGO.parent, ["stream"]),
    ],
)
def test_the_first_event_arrives_before_the_last_is_sent(held, server, app, folder, paths, capfd):
    node_url, model = held
    with server(app, folder, ASTROMESH_URL=node_url) as url:
        for path in paths:
            text = ""
            with httpx.stream("GET", f"{url}/{path}?q=hi", timeout=30) as response:
                for piece in response.iter_text():
                    text += piece
                    if "datetime_now" in piece:
                        model.handler.release.release()
            assert response.headers["x-accel-buffering"] == "no"
            events = [
                (event["event"], json.loads(event["data"])["meta"]) for event in parse_sse(text)
            ]
            assert events[0] == ("chunk", {"tool": "datetime_now"})
            assert events[-1] == ("done", {"answer": ANSWER})
            asked = len(model.requests)
            again = httpx.get(f"{url}/{path}?q=hi", headers={"Last-Event-ID": "0"})
            assert (again.status_code, len(model.requests)) == (204, asked)
    assert "Traceback" not in capfd.readouterr().err


def test_the_fastapi_websocket(held):
    node_url, model = held
    with uvicorn("fastapi_chat:app", DJANGO.parent, ASTROMESH_URL=node_url) as url:
        socket = websocket.create_connection(f"{url.replace('http', 'ws')}/socket")
        for _ in range(2):
            socket.send("hi")
            assert json.loads(socket.recv())["meta"] == {"tool": "datetime_now"}
            model.handler.release.release()
            token, done = json.loads(socket.recv()), json.loads(socket.recv())
            assert (token["text"], done["event"]) == (ANSWER, "done")
        socket.close()


@pytest.mark.parametrize(
    ("server", "app"), [(gunicorn, "django_wsgi"), (uvicorn, "django_asgi"), (uvicorn, "starlette")]
)
def test_heartbeats_and_a_browser_that_leaves(serve, server, app):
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


def test_the_django_examples_own_tests():
    command = [sys.executable, DJANGO / "manage.py", "test", "chat"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "Ran 2 tests" in done.stderr) == (0, True), done.stderr
