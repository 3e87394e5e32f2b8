"""Gives back the Django connections that users' code opens on our threads.

Django closes a connection at the end of a request, which one of our threads never sees.
"""

import logging
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

THREAD_NAME = "astromesh_adk"
logger = logging.getLogger("astromesh_adk")


def open_connections() -> list[Any]:
    """Returns the current thread's open connections if it is one of ours, and otherwise none."""
    connections = getattr(sys.modules.get("django.db"), "connections", None)
    if (
        connections is None
        or threading.current_thread().name != THREAD_NAME
        or not sys.modules["django.conf"].settings.configured
    ):
        return []
    return [each for each in connections.all(initialized_only=True) if each.connection is not None]


def call_and_release(function: Callable[[], T]) -> T:
    """Closes the connections that the function opens. Any that were open are still in use."""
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
