"""Keeps users' code on our threads from using up Django's database connections.

Django closes a connection at the end of a request, which one of our threads never sees.
"""

import contextlib
import logging
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from astromesh_adk._core.second_pool import second_pool_if_needed

T = TypeVar("T")

THREAD_NAME = "astromesh_adk"
logger = logging.getLogger("astromesh_adk")


def open_connections() -> list[Any]:
    """Returns the current thread's open connections."""
    connections = getattr(sys.modules.get("django.db"), "connections", None)
    if connections is None or not sys.modules["django.conf"].settings.configured:
        return []
    return [each for each in connections.all(initialized_only=True) if each.connection is not None]


@second_pool_if_needed()
def call_and_release(function: Callable[[], T]) -> T:
    """On one of our threads, closes the connections that the function opens, and no others."""
    if threading.current_thread().name != THREAD_NAME:
        return function()
    in_use = open_connections()
    try:
        return function()
    finally:
        for connection in open_connections():
            try:
                if connection not in in_use:
                    connection.close()
            except Exception:  # which must not replace the function's own outcome
                logger.warning("A database connection could not be closed", exc_info=True)


def pool_is_used_up() -> bool:
    """Whether a PostgreSQL pool has no connection left to give.

    Views may hold them all, each while it waits for a run. The runs' functions then have to share
    their view's connection, or they would wait for ever.
    """
    backend = getattr(
        sys.modules.get("django.db.backends.postgresql.base"), "DatabaseWrapper", None
    )
    for pool in list(getattr(backend, "_connection_pools", {}).values()):
        stats = pool.get_stats()
        if not stats["pool_available"] and stats["pool_size"] >= stats["pool_max"]:
            return True
    return False


def submit_to_view_thread(job: Callable[[], None]) -> bool:
    """Queues a job for the thread in which an async view uses the ORM. False if there is none.

    `sync_to_async` would queue it even for a thread that is waiting for this one, and would
    give every caller outside a view the same thread. So the executor is chosen here.
    """
    asgiref = sys.modules["asgiref.sync"]
    request = asgiref.SyncToAsync.thread_sensitive_context.get(None)
    under_asgi = request and asgiref.SyncToAsync.context_to_thread_executor.get(request)
    if threading.current_thread() in getattr(under_asgi, "_threads", ()):
        return False  # a sync view has called `asyncio.run`
    # The first is there under WSGI, and behind sync middleware.
    for executor in (getattr(asgiref.AsyncToSync.executors, "current", None), under_asgi):
        with contextlib.suppress(RuntimeError):  # the view has returned
            if executor:
                executor.submit(job)
                return True
    return False
