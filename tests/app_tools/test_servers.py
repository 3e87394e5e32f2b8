"""Views that wait for a run, while the node calls back into the same server."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.app_tools.project.servers import SERVERS, Project
from tests.support.hosting import private_call


@pytest.fixture
def project(node, tmp_path):
    return Project(node, tmp_path)


@pytest.mark.parametrize("server", SERVERS)
def test_tools_run_as_the_tenant(project, server):
    with project.serving(server, *["--threads=4"] * ("gunicorn" in server)) as act:
        result = act(run=private_call("orders") + private_call("count"), tenant=3)
        unsigned = httpx.post(f"{act.url}/agent-tools/call/orders", json={})
    rows, count = (json.loads(step["observation"]) for step in result["steps"][:2])
    assert rows["rows"] == [{"id": 6, "tenant": 3}, {"id": 7, "tenant": 3}]
    assert count == 2
    assert unsigned.status_code == 401


@pytest.mark.slow
@pytest.mark.parametrize("server", ["django-gunicorn", "fastapi-uvicorn"])
def test_a_run_that_would_block_the_only_worker_is_not_sent(project, server):
    with project.serving(server) as act:
        asked = len(project.node.model.requests)
        error = act(run=private_call("orders"), tenant=3, blocking=True)["error"]
    assert error.startswith("RemoteUnavailableError")
    assert "another worker or thread" in error
    assert len(project.node.model.requests) == asked


@pytest.mark.slow
@pytest.mark.parametrize("workers", ["--workers=2", "--threads=2"])
def test_views_that_fill_every_worker_do_not_wait_for_each_other(project, workers):
    def ask(tenant):
        return act(run=private_call("count") + "/sleep 1", tenant=tenant)

    with project.serving("django-gunicorn", workers) as act, ThreadPoolExecutor(2) as pool:
        replies = list(pool.map(ask, [1, 2]))
    for reply in replies:  # it has its answer, or was refused at the door
        assert "was not sent" in reply.get("error", "") or reply["steps"][0]["observation"] == "2"


@pytest.mark.slow
def test_one_worker_can_have_its_tools_served_by_another_process(project):
    """The other has a newer SECRET_KEY, as in the middle of a rotation."""
    keys = {"SECRET_KEY": "the-new-key", "OLD_KEYS": "the-old-key"}
    with project.serving("django-gunicorn", **keys) as other:
        tools = {"TOOLS_URL": f"{other.url}/agent-tools"}
        with project.serving("django-gunicorn", SECRET_KEY="the-old-key", **tools) as act:
            assert act(run=private_call("count"), tenant=3)["steps"][0]["observation"] == "2"
        with project.serving("django-gunicorn", SECRET_KEY="a-stranger", **tools) as act:
            assert "same secret" in act(run=private_call("count"), tenant=3)["error"]
