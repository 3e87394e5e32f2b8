"""Many tenants and double clicks, on several workers that share Redis."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.app_tools.project.servers import SERVERS, TENANTS, Project
from tests.support.hosting import private_call
from tests.support.redis import redis_server


@pytest.fixture(scope="module", params=SERVERS)
def shop(request, shared_node, tmp_path_factory):
    folder, server = tmp_path_factory.mktemp("shop"), request.param
    project = Project(shared_node, folder)
    options = ["--workers=3", *["--threads=64"] * ("gunicorn" in server)]
    with redis_server(folder) as url:
        if server == "django-gunicorn":  # the default cache is the store, with nothing more said
            cache = {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": url}
            store = {"MORE_SETTINGS": json.dumps({"CACHES": {"default": cache}})}
        else:
            store = {"ASTROMESH_STORE": url}
        with project.serving(server, *options, **store) as project.act:
            yield project


def at_once(function, items):
    with ThreadPoolExecutor(TENANTS) as pool:
        return list(pool.map(function, items))


def test_tenants_never_see_each_others_rows(shop):
    query = private_call("orders") + "/sleep 0.5"
    results = at_once(lambda tenant: shop.act(run=query, tenant=tenant), range(TENANTS))
    replies = [json.loads(result["steps"][0]["observation"]) for result in results]
    assert [reply["rows"] for reply in replies] == [
        [{"id": 2 * tenant + n, "tenant": tenant} for n in (0, 1)] for tenant in range(TENANTS)
    ]
    assert len({reply["process"] for reply in replies}) > 1


def test_a_hundred_double_clicks_write_a_hundred_times(shop):
    def ask(number):
        return shop.act(run=f'/call app_refund {{"number": {number}}}', tenant=number // 2)

    waiting = at_once(ask, range(100))
    assert shop.sql("select sum(refunds) from orders") == [(0,)]
    clicks = [result for result in waiting for _ in range(2)]
    replies = at_once(lambda result: shop.act(confirm=result), clicks)
    assert shop.sql("select refunds, count(*) from orders group by refunds") == [(1, 100)]
    assert sum("not pending" in reply.get("error", "") for reply in replies) == 100


def test_a_stream_hears_of_calls_that_other_workers_serve(shop):
    query = private_call("orders") + private_call("count") + "/think Hm."
    for reply in at_once(lambda tenant: shop.act(stream=query, tenant=tenant), range(20)):
        # Replayed from the node's reply, the steps would come after the thought.
        assert [kind for kind, _ in reply["events"]] == ["step", "step", "token", "token", "done"]
