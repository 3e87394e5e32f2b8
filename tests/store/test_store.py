"""The in-process store, and how a store is chosen."""

import pytest

from astromesh_adk import ADKError, ConfigurationError
from astromesh_adk._store import store_sync
from tests.store.contract import *  # noqa: F403
from tests.store.contract import store_for
from tests.support.processes import run_python
from tests.support.server import reserved_port


@pytest.fixture
def store(mode):
    return store_for(mode)


@pytest.mark.parametrize("setting", ["default", "http://:hunter2@cache", "redis://:hunter2@a:port"])
def test_a_bad_setting_is_named_and_not_repeated(monkeypatch, setting):
    monkeypatch.setenv("ASTROMESH_STORE", setting.replace("default", "no-such-cache"))
    with pytest.raises(ConfigurationError, match="ASTROMESH_STORE") as caught:
        store_sync.get("key")
    assert "hunter2" not in str(caught.value)


async def test_a_store_that_is_down_raises_our_error(store, monkeypatch):
    monkeypatch.setenv("ASTROMESH_STORE", f" redis://:hunter2@127.0.0.1:{reserved_port()}/0\n")
    with pytest.raises(ADKError, match="The store failed") as caught:
        await store.take("key")
    assert "hunter2" not in str(caught.value)


def test_only_a_cache_that_is_shared_and_atomic_is_used():
    output = run_python("""
        from django.conf import settings
        from django.core.cache.backends.filebased import FileBasedCache
        from django.test import override_settings
        from astromesh_adk import ConfigurationError
        from astromesh_adk._store.store_sync import is_shared

        class Monitored(FileBasedCache): ...

        settings.configure()
        kinds = "locmem.LocMemCache dummy.DummyCache db.DatabaseCache redis.RedisCache".split()
        own = [f"django.core.cache.backends.{kind}" for kind in kinds]
        for kind in [*own, "__main__.Monitored"]:
            caches = {"default": {"BACKEND": kind}}
            for named in (None, "default"):
                with override_settings(CACHES=caches, ASTROMESH_STORE=named):
                    try:
                        print(is_shared())
                    except ConfigurationError:
                        print("refused")
    """)
    assert " ".join(output.split()) == f"{'False ' * 5}refused True True False refused"


def test_a_forked_child_cannot_take_its_parents_key():
    output = run_python("""
        import os
        from astromesh_adk._store import store_sync as store

        store.put("key", b"1", 60)
        if child := os.fork():
            os.waitpid(child, 0)
        print(store.take("key"), flush=True)
    """)
    assert output.split() == ["None", "b'1'"]
