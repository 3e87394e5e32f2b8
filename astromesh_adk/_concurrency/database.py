"""Keeps users' functions from using up Django's database connections, or waiting for ever for one.

Django closes a connection at the end of a request, which one of our threads never sees. And a view
keeps its connection while it waits for a run, so views can hold the pool that their tools need.
"""

import contextlib
import logging
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")

THREAD_NAME = "astromesh_adk"
logger = logging.getLogger("astromesh_adk")

# For each of Django's pools, a stand-in for the dict in which its backend keeps that pool.
_second_pools: weakref.WeakKeyDictionary[Any, dict[str, Any]] = weakref.WeakKeyDictionary()


def open_connections() -> list[Any]:
    """Returns the current thread's open connections."""
    connections = getattr(sys.modules.get("django.db"), "connections", None)
    if connections is None or not sys.modules["django.conf"].settings.configured:
        return []
    return [each for each in connections.all(initialized_only=True) if each.connection is not None]


def call_and_release(function: Callable[[], T]) -> T:
    """On one of our threads, closes the connections that the function opens, and no others."""
    with second_pool_if_needed():
        if threading.current_thread().name != THREAD_NAME:
            return function()
        in_use = open_connections()
        try:
            return function()
        finally:
            for connection in open_connections():
                if connection not in in_use:
                    _close(connection)


@contextlib.contextmanager
def second_pool_if_needed() -> Iterator[None]:
    """Connects this thread through a second PostgreSQL pool if Django's own is used up."""
    with contextlib.ExitStack() as undo:
        for alias, pool in _used_up_pools():
            database = sys.modules["django.db"].connections[alias]
            if database.connection is None and "_connection_pools" not in vars(database):
                database._connection_pools = _second_pools.setdefault(pool, {})
                undo.callback(delattr, database, "_connection_pools")
                undo.callback(_close, database)
                database.pool.resize(0, pool.max_size)  # so that it empties when idle
        yield


def _used_up_pools() -> Iterator[tuple[str, Any]]:
    backend = sys.modules.get("django.db.backends.postgresql.base")
    pools = getattr(getattr(backend, "DatabaseWrapper", None), "_connection_pools", {})
    for alias, pool in list(pools.items()):
        stats = pool.get_stats()
        if not (pool.closed or stats["pool_available"]) and stats["pool_size"] >= pool.max_size:
            yield alias, pool


def _close(connection: Any) -> None:
    try:
        connection.close()
    except Exception:  # which must not replace the function's own outcome
        logger.warning("A database connection could not be closed", exc_info=True)
