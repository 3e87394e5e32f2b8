"""A node's calls to tools that use Django's ORM, on real PostgreSQL with a pool of four."""

import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.app_tools.project.servers import Project
from tests.support.hosting import private_call
from tests.support.postgres import postgres_server


class PooledProject(Project):
    def __init__(self, node, folder, port):
        self.port = port
        super().__init__(node, folder)

    @property
    def database_settings(self):
        return {
            "ENGINE": "django.db.backends.postgresql",
            "HOST": "127.0.0.1",
            "PORT": self.port,
            "NAME": "postgres",
            "USER": "site",
            "OPTIONS": {"pool": True},  # which is four connections
        }

    def sql(self, statement):
        with psycopg.connect(f"postgresql://site@127.0.0.1:{self.port}/postgres") as database:
            cursor = database.execute(statement)
            return cursor.description and cursor.fetchall()

    def assert_idle(self):
        """Waits until the pool has its four connections back. A second pool may have four more."""
        give_up = time.monotonic() + 10
        while self.act(pool=True)["pool_available"] < 4:
            assert time.monotonic() < give_up
            time.sleep(0.05)
        states = self.sql(
            "select state from pg_stat_activity "
            "where backend_type = 'client backend' and pid <> pg_backend_pid()"
        )
        assert states == [("idle",)] * len(states)
        assert len(states) <= 8


@pytest.fixture(scope="module", params=["django-gunicorn", "django-uvicorn"])
def shop(request, shared_node, tmp_path_factory):
    options = ["--threads=64"] * ("gunicorn" in request.param)
    with postgres_server() as port:
        project = PooledProject(shared_node, tmp_path_factory.mktemp("shop"), port)
        with project.serving(request.param, *options) as project.act:
            yield project


def observations(shop, runs, tools, **request):
    def run(tenant):
        reply = shop.act(run="".join(map(private_call, tools)), tenant=tenant, **request)
        assert "error" not in reply
        return [step["observation"] for step in reply["steps"][:-1]]

    with ThreadPoolExecutor(12) as pool:
        return list(pool.map(run, range(runs)))


def test_every_kind_of_tool_gives_its_connection_back(shop):
    for broken, orders, *counts in observations(shop, 40, ["broken", "orders", "count", "timed"]):
        assert "ProgrammingError" in broken
        assert "rows" in orders
        assert counts == ["2", "2"]
    shop.assert_idle()


def test_serve_tools_gives_its_connections_back(shop):
    query = private_call("orders") + private_call("count") + private_call("timed")
    for tenant in range(6):
        assert shop.act(run=query, tenant=tenant, own_server=True)["steps"][2]["observation"] == "2"
    shop.assert_idle()


def test_views_that_hold_every_connection_do_not_starve_their_tools(shop):
    for orders, *counts in observations(shop, 36, ["orders", "count", "timed"], signed_in=True):
        assert "rows" in orders
        assert counts == ["2", "2"]
    shop.assert_idle()
