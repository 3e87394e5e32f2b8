"""Starts `site.py`, and talks to it as each protocol's client would."""

import base64
import contextlib
import json
import os
import socket
import sqlite3
import subprocess
import sys
import time
import uuid

import httpx

from tests.support.hosting import private_call
from tests.support.nodes import AGENTS, start_node
from tests.support.processes import ROOT
from tests.support.sse import parse_sse

SERVERS = "django_wsgi", "django_asgi", "starlette"
PROTOCOLS = "chunks", "vercel", "ag-ui"
PNG = b"\x89PNG\r\n\x1a\n" + b"pixels"
CSRF = {"Cookie": f"csrftoken={'a' * 32}", "X-CSRFToken": "a" * 32}


def new_id():
    return uuid.uuid4().hex


def until(condition, seconds=20):
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up, "the condition did not come true"
        time.sleep(0.02)
    return value


def chat_node(**options):
    agents = {name: AGENTS[name] for name in ("clock", "gated", "guarded", "chained", "echo")}
    return start_node(agents | {"planner": {"orchestration": {"pattern": "pipeline"}}}, **options)


class Site:
    def __init__(self, url, folder, process, http):
        self.url, self.folder, self.process, self.http = url, folder, process, http

    def journal(self, **wanted):
        with contextlib.closing(sqlite3.connect(self.folder / "journal")) as database:
            entries = [json.loads(row) for (row,) in database.execute("select * from journal")]
        return [entry for entry in entries if wanted.items() <= entry.items()]

    def hold(self, hosted=False):
        """Returns a query whose run waits in a tool, and the function that lets it go on."""
        name = new_id()
        call = private_call("hold", name=name) if hosted else f'/call hold {{"name": "{name}"}}'
        return f"/think Wait.\n{call}", (self.folder / name).touch

    def chat(self, agent="local", protocol="chunks", user="ann", chat_id=None):
        return Chat(self, f"/{agent}/{protocol}/", protocol, user, chat_id or new_id())


@contextlib.contextmanager
def start_site(server, folder, node, **environment):
    with contextlib.closing(sqlite3.connect(folder / "journal")) as database:
        database.execute("create table if not exists journal (entry)")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, fd = f"http://127.0.0.1:{listener.getsockname()[1]}", listener.fileno()
        command = ["uvicorn", f"--fd={fd}", "--timeout-graceful-shutdown=20"]
        if server == "django_wsgi":
            command = ["gunicorn", f"--bind=fd://{fd}", "--threads=16"]
        elif server == "django_gevent":
            server, command = "django_wsgi", ["gunicorn", f"--bind=fd://{fd}", "-kgevent"]
        environment |= {"SITE_FOLDER": str(folder), "NODE_URL": node.url}
        environment |= {"MODEL_URL": node.model.url, "SITE_URL": url, "no_proxy": "127.0.0.1"}
        with (
            (folder / "log").open("a") as log,
            subprocess.Popen(
                [
                    sys.executable,
                    "-m",
                    *command,
                    "--log-level=warning",
                    f"tests.chat.site:{server}",
                ],
                cwd=ROOT,
                env=os.environ | environment,
                pass_fds=[fd],
                stderr=log,
            ) as process,
            httpx.Client(
                base_url=url,
                timeout=30,
                trust_env=False,
                limits=httpx.Limits(max_keepalive_connections=0),
            ) as http,
        ):
            listener.close()
            try:
                assert http.get("/ready").status_code == 404
                yield Site(url, folder, process, http)
            finally:
                process.terminate()
                print((folder / "log").read_text())


class Reply:
    """A response that is read as far as a test asks."""

    def __init__(self, response):
        self.response, self.status, self.text = response, response.status_code, ""
        self._pieces = response.iter_text()

    def read_until(self, text):
        while text not in self.text:
            self.text += next(self._pieces)
        return self

    def read(self):
        self.text += "".join(self._pieces)
        return self

    def leave(self):
        self._pieces.close()
        self.response.close()

    @property
    def events(self):
        """Each event's data. The name of one in our own format is its `type`."""
        return [
            {"type": event.get("event")} | json.loads(event["data"])
            for event in parse_sse(self.read().text)
            if event["data"] != "[DONE]"
        ]

    @property
    def types(self):
        return [event["type"] for event in self.events]

    @property
    def answer(self):
        """The last text that the protocol's client would show."""
        answer = None
        for event in self.events:
            if event["type"] == "done":
                answer = event["meta"].get("answer")
            elif event["type"] in ("text-start", "TEXT_MESSAGE_START"):
                answer = ""
            elif event["type"] in ("text-delta", "TEXT_MESSAGE_CONTENT"):
                answer += event["delta"]
        return answer

    @property
    def pending_id(self):
        for event in self.events:
            if event["type"] == "tool-approval-request":
                return event["approvalId"]
            if pending := event.get("meta", {}).get("pending"):
                return pending["id"]
            for interrupt in event.get("outcome", {}).get("interrupts", ()):
                return interrupt["id"]
        return None


def send(site, method, path, **options):
    return Reply(site.http.send(site.http.build_request(method, path, **options), stream=True))


def data_url(content):
    return f"data:image/png;base64,{base64.b64encode(content).decode()}"


def message_body(protocol, chat_id, text, message_id="m", urls=()):
    if protocol == "chunks":
        return {"id": chat_id, "message": text, "message_id": message_id, "files": list(urls)}
    parts = [{"type": "text", "text": text}]
    if protocol == "vercel":
        parts += [{"type": "file", "mediaType": "image/png", "url": url} for url in urls]
        return {"id": chat_id, "messages": [{"id": message_id, "role": "user", "parts": parts}]}
    parts += [{"type": "image", "source": {"type": "url", "value": url}} for url in urls]
    message = {"id": message_id, "role": "user", "content": parts if urls else text}
    return {"threadId": chat_id, "runId": "r", "messages": [message]}


def decision_body(protocol, chat_id, pending_id, approved):
    approval = {"id": pending_id, "approved": approved}
    if protocol == "chunks":
        return {"id": chat_id, "approval": approval}
    if protocol == "vercel":
        part = {"type": "tool-refund", "state": "approval-responded", "approval": approval}
        part["input"] = {"number": 666}
        return {"id": chat_id, "messages": [{"id": "a", "role": "assistant", "parts": [part]}]}
    resume = {"interruptId": pending_id, "status": "resolved", "payload": {"approved": approved}}
    return {"threadId": chat_id, "runId": "r", "messages": [], "resume": [resume]}


class Chat:
    def __init__(self, site, path, protocol, user, chat_id):
        self.site, self.path, self.protocol, self.id = site, path, protocol, chat_id
        self.headers = CSRF | ({"X-User": user} if user else {})

    def post(self, body):
        return send(self.site, "POST", self.path, json=body, headers=self.headers)

    def say(self, text, message_id=None, urls=()):
        return self.post(message_body(self.protocol, self.id, text, message_id or new_id(), urls))

    def decide(self, pending_id, approved):
        return self.post(decision_body(self.protocol, self.id, pending_id, approved))

    def resume(self):
        return send(self.site, "GET", f"{self.path}{self.id}/stream", headers=self.headers)

    def stop(self):
        return send(self.site, "POST", f"{self.path}{self.id}/stop", headers=self.headers).read()

    def hooks(self):
        return self.site.journal(chat_id=self.id)
