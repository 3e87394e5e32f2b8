"""What every store does. A test module imports these, and supplies the fixture `store`."""

import importlib
import threading

import pytest

from tests.support.modes import Lifted, eventually


def store_for(mode):
    if mode.name == "async":
        return importlib.import_module("astromesh_adk._store.store_async")
    return Lifted(importlib.import_module("astromesh_adk._store.store_sync"))


@pytest.fixture
def key(request):
    return f"{abs(hash(request.node.nodeid))}"


async def test_values_come_back_as_they_were_put(store, key):
    values = [b"", b"7", b"\xff\x00" * 50_000]
    keys = [f"{key}:{n}" for n in range(4)]
    for name, value in zip(keys, values, strict=False):
        await store.put(name, b"earlier", 60)
        await store.put(name, value, 60)
    assert await store.get_many(keys) == [*values, None]
    assert await store.get_many([]) == []
    await store.delete(*keys[1:])
    assert await store.get_many(keys) == [b"", None, None, None]
    assert await store.take(keys[0]) == b""


async def test_of_many_callers_one_adds_and_one_takes(mode, store, key):
    async def call(function, *arguments):
        return await function(*arguments)

    added = await mode.gather(call(store.add, key, b"%d" % n, 60) for n in range(20))
    taken = await mode.gather(call(store.take, key) for _ in range(20))
    counts = await mode.gather(call(store.increment, f"{key}:n", 60) for _ in range(20))
    assert added.count(True) == 1
    assert list(filter(None, taken)) == [b"%d" % added.index(True)]
    assert sorted(counts) == list(range(1, 21))


async def test_a_key_expires_unless_it_is_put_again(mode, store, key):
    blocking = importlib.import_module("astromesh_adk._store.store_sync")
    await store.put(f"{key}:kept", b"1", 0.01)
    await store.put(f"{key}:kept", b"2", 60)
    await store.put(key, b"1", 0.01)
    await eventually(mode, lambda: blocking.get(key) is None)
    assert await store.add(key, b"3", 60)
    assert await store.get(f"{key}:kept") == b"2"


async def test_a_waiter_is_woken_from_another_thread(store, key):
    blocking = importlib.import_module("astromesh_adk._store.store_sync")
    assert await store.wait_for(key, 0.03) is None
    threading.Timer(0.05, blocking.put, (key, b"here", 60)).start()
    assert await store.wait_for(key, 200) == b"here"
