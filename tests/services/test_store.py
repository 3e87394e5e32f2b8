"""The stores that processes share: Redis, directly and as Django's cache."""

import pytest
from django.core.cache.backends.redis import RedisCache
from redis import Redis

from astromesh_adk._store import store_async, store_sync
from astromesh_adk._store.backends import DjangoCacheBackend
from tests.store.contract import *  # noqa: F403
from tests.store.contract import store_for
from tests.support.redis import redis_server


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("redis")) as url:
        yield url


@pytest.fixture(params=["redis", "django"])
def store(request, mode, redis, monkeypatch):
    if request.param == "redis":
        monkeypatch.setenv("ASTROMESH_STORE", redis)
    else:  # without configuring Django for the whole test process
        backend = DjangoCacheBackend(lambda: RedisCache(redis, {}))
        for module in (store_async, store_sync):
            monkeypatch.setattr(module, "current_backend", lambda: backend)
    return store_for(mode)


async def test_hundreds_of_callers_outlast_a_stall(mode, store, redis):
    async def add(number):
        return await store.add(f"stall:{number}", b"1", 1)

    with Redis.from_url(redis) as admin:
        admin.flushdb()
        admin.client_pause(700)
    assert await mode.gather(map(add, range(200))) == [True] * 200
