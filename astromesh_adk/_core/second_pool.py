"""A second PostgreSQL pool, for the tools that a node calls while Django's own is used up.

A view keeps its connection while it waits for a run. Once such views hold them all, their tools
would wait for the same pool, and no request could finish.
"""

import contextlib
import sys
import weakref
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

_allowed: ContextVar[bool] = ContextVar("astromesh_adk.second_pool", default=False)
# For each of Django's pools, a stand-in for the dict in which its backend keeps that pool.
_second_pools: weakref.WeakKeyDictionary[Any, dict[str, Any]] = weakref.WeakKeyDictionary()


@contextlib.contextmanager
def allowing_second_pool() -> Iterator[None]:
    token = _allowed.set(True)
    try:
        yield
    finally:
        _allowed.reset(token)


@contextlib.contextmanager
def second_pool_if_needed() -> Iterator[None]:
    """Where it is allowed, connects this thread through a second pool if the first is used up."""
    with contextlib.ExitStack() as undo:
        if _allowed.get() and "django.db.backends.postgresql.base" in sys.modules:
            for database in filter(_would_wait, sys.modules["django.db"].connections.all()):
                database._connection_pools = _second_pools.setdefault(database.pool, {})
                undo.callback(delattr, database, "_connection_pools")
                undo.callback(database.close)
                database.pool.resize(0, database.pool.max_size)  # so that it empties when idle
        yield


def _would_wait(database: Any) -> bool:
    if database.vendor != "postgresql" or database.connection is not None:
        return False
    if "_connection_pools" in vars(database) or not database.pool or database.pool.closed:
        return False
    stats = database.pool.get_stats()
    return bool(not stats["pool_available"] and stats["pool_size"] >= stats["pool_max"])
