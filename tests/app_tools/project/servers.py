"""Starts the test projects under real servers, with 50 tenants who have two orders each."""

import contextlib
import json
import sqlite3
import sys
import uuid

import httpx

from astromesh_adk import NodeClient
from tests.support.processes import ROOT, service
from tests.support.server import reserved_port

TENANTS = 50
_PROJECT = "tests.app_tools.project"
_GUNICORN = ["gunicorn", "--bind=127.0.0.1:{port}", "--graceful-timeout=0", "--preload"]
_UVICORN = ["uvicorn", "--port={port}", "--timeout-graceful-shutdown=1"]
SERVERS = {
    "django-gunicorn": [*_GUNICORN, f"{_PROJECT}.django_app:wsgi"],
    "django-uvicorn": [*_UVICORN, f"{_PROJECT}.django_app:asgi"],
    "fastapi-uvicorn": [*_UVICORN, f"{_PROJECT}.fastapi_app:app"],
}


class Project:
    def __init__(self, node, folder):
        self.node, self.database = node, folder / "shop.db"
        self.agent = f"clerk-{uuid.uuid4().hex[:8]}"
        self.sql("create table orders (id integer primary key, tenant integer, refunds integer)")
        rows = ",".join(f"({n}, {n // 2}, 0)" for n in range(2 * TENANTS))
        self.sql(f"insert into orders values {rows}")

    @property
    def database_settings(self):
        engine = "django.db.backends.sqlite3"
        return {"ENGINE": engine, "NAME": str(self.database), "OPTIONS": {"timeout": 60}}

    def sql(self, statement):
        with contextlib.closing(sqlite3.connect(self.database)) as database, database:
            return database.execute(statement).fetchall()

    @contextlib.contextmanager
    def serving(self, server, *options, **environment):
        """Yields a function that posts to the app's view. Its `url` is the app's."""
        port = reserved_port()
        command = [part.format(port=port) for part in SERVERS[server]]
        environment = {
            "AGENT": self.agent,
            "DATABASE": str(self.database),
            "DATABASE_SETTINGS": json.dumps(self.database_settings),
            "NODE_URL": self.node.url,
            "MODEL_URL": self.node.model.url,
            "TOOLS_URL": f"http://127.0.0.1:{port}/agent-tools/",
            **environment,
        }
        command = [sys.executable, "-m", *command, "--log-level=warning", *options]
        no_reuse = httpx.Limits(max_keepalive_connections=0)  # so that requests spread over workers
        with (
            service(command, port, ROOT, **environment) as url,
            httpx.Client(timeout=90, limits=no_reuse) as client,
        ):

            def act(**request):
                return client.post(f"{url}/act", json=request).raise_for_status().json()

            act.url = url
            assert act(deploy=True) == {}
            try:
                yield act
            finally:
                with contextlib.suppress(Exception):
                    NodeClient(self.node.url).agents.delete(self.agent)
