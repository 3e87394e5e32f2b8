"""What a turn needs from a process that runs it on threads."""

import atexit
import contextlib
import os
from collections.abc import AsyncIterable, Callable, Iterator
from typing import Any

from astromesh_adk._concurrency.sources_sync import close_source
from astromesh_adk._concurrency.tasks_threads import Signal, time_left
from astromesh_adk._concurrency.user_code_threads import call_user

STREAM_METHOD = "stream_sync"
BROWSER_LEFT = ()  # a WSGI request does not wait for its turn, as it would hold a worker thread

_SECONDS_TO_FINISH, _SECONDS_TO_REPORT = 10.0, 3.0

_running: set[Any] = set()
_changed = Signal()


def pump(source: Any, emit: Callable[[Any], None]) -> None:
    """Passes each item of an iterable of either kind to `emit`, and closes the iterable."""

    async def read() -> None:
        try:
            async for item in source:
                emit(item)
        finally:
            if hasattr(source, "aclose"):
                await source.aclose()

    if isinstance(source, AsyncIterable):
        call_user(read)
        return
    try:
        for item in source:
            time_left()
            emit(item)
    finally:
        close_source(source)


@contextlib.contextmanager
def guard_exit(turn: Any) -> Iterator[None]:
    """Makes the process wait for the turn before it exits, and then stop it."""
    _running.add(turn)
    try:
        yield
    finally:
        _running.discard(turn)
        _changed.notify()


@atexit.register
def _end_turns() -> None:
    if not _changed.wait_until(lambda: not _running, _SECONDS_TO_FINISH):
        for turn in list(_running):
            turn.shut_down()
        _changed.wait_until(lambda: not _running, _SECONDS_TO_REPORT)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_running.clear)
