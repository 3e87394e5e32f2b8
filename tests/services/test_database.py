"""Tools and handlers that use Django's ORM, on real PostgreSQL with a pool of four."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from astromesh_adk.testing import scripted_model
from tests.support.apps import uvicorn
from tests.support.postgres import postgres_server
from tests.support.processes import ROOT

THIRTY = "The tool said: 30"


@pytest.fixture(scope="module")
def database_port():
    with postgres_server() as port:
        yield port


@pytest.fixture(scope="module")
def site(database_port):
    app = "tests.services.orm_site:application"
    with (
        scripted_model() as model,
        uvicorn(app, ROOT, DATABASE_PORT=str(database_port), MODEL_URL=model.url) as url,
        httpx.Client(base_url=url, timeout=40, trust_env=False, limits=httpx.Limits()) as client,
    ):

        def get(path, q=""):
            response = client.get(path, params={"q": q}).raise_for_status()
            return response.text if path == "events" else response.json()

        yield get


@pytest.mark.parametrize("agent", ["plain", "handled"])
@pytest.mark.parametrize("view", ["run", "stream_sync", "batch", "batch_sync"])
def test_two_hundred_runs_leave_the_pool_to_other_views(site, view, agent):
    requests = 1 if view.startswith("batch") else 200
    with ThreadPoolExecutor(20) as pool:
        runs = [pool.submit(site, f"{view}/{agent}", "/call count") for _ in range(requests)]
        while not all(run.done() for run in runs):
            assert site("ping") == 30
            time.sleep(0.05)
    assert [answer for run in runs for answer in run.result()] == [THIRTY] * 200
    assert site("free") == 4


@pytest.mark.parametrize("agent", ["plain", "handled"])
@pytest.mark.parametrize("view", ["run", "stream", "stream_sync", "batch_sync", "under_wsgi"])
def test_views_that_hold_every_connection_do_not_starve_their_tools(site, view, agent):
    queries = ["/call count\n/call count_async\n/call count"] * 24
    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(site, [f"holding_{view}/{agent}"] * 24, queries))
    assert answers == [["The tool said: 30 | 30 | 30"]] * 24
    assert site("free") == 4


@pytest.mark.parametrize("view", ["run", "stream_sync"])
def test_nor_a_tool_that_has_a_timeout(site, view):
    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(site, [f"holding_{view}/plain"] * 24, ["/call count_in_time"] * 24))
    assert answers == [[THIRTY]] * 24


def test_streams_to_browsers_that_save_their_results(site):
    with ThreadPoolExecutor(20) as pool:
        bodies = list(pool.map(site, ["events"] * 100, ["/call count"] * 100))
    assert all(THIRTY in body for body in bodies)
    assert site("free") == 4


def test_the_async_orm_works_in_a_blocking_batch(site):
    assert site("batch_sync/plain", "/call count_async") == [THIRTY] * 200
    assert site("free") == 4


@pytest.mark.parametrize("agent", ["plain", "handled"])
@pytest.mark.parametrize("tool", ["count", "count_async"])
def test_a_blocking_run_shares_the_views_transaction_and_leaves_it_open(site, agent, tool):
    assert site(f"in_transaction/{agent}", f"/call {tool}") == ["The tool said: 31"]


@pytest.mark.parametrize("view", ["run", "stream_sync"])
def test_a_queryset_from_an_async_tool_is_read_whole(site, view):
    [answer] = site(f"{view}/plain", "/call rows")
    assert len(json.loads(answer.removeprefix("The tool said: "))["rows"]) == 30
    assert site("free") == 4


def test_a_model_instance_is_not_passed_off_as_its_label(site):
    [answer] = site("run/plain", "/call models")
    assert "ContentType is a Django model or manager, so the tool has to return .values" in answer
