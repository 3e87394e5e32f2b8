# Generated from store_async.py by scripts/make_sync.py. Do not edit.
"""Expiring keys, for pending calls and live streams.

A key is short, printable ASCII with no spaces, so hash what a user chose. Every function raises
`ADKError` if the store cannot be reached.
"""

import functools
from collections.abc import Callable, Sequence
from typing import TypeVar

from astromesh_adk._concurrency.signals import raise_if_from_signal
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._store.access_threads import Alarm, over_network
from astromesh_adk._store.backends import Backend
from astromesh_adk._store.choice import current_backend
from astromesh_adk._store.watchers import announce, watching
from astromesh_adk.exceptions import ADKError

T = TypeVar("T")

_PREFIX = "astromesh_adk:"
_FIRST_POLL, _SLOWEST_POLL = 0.02, 0.25


def is_shared() -> bool:
    """Returns whether other processes see the same keys."""
    return current_backend().shared


def put(key: str, value: bytes, seconds: float) -> None:
    _use(lambda backend: backend.put(_PREFIX + key, value, seconds))
    announce(key)


def add(key: str, value: bytes, seconds: float) -> bool:
    """Stores the value unless the key exists, and returns whether it did."""
    if added := _use(lambda backend: backend.add(_PREFIX + key, value, seconds)):
        announce(key)
    return added


def get(key: str) -> bytes | None:
    return (get_many([key]))[0]


def get_many(keys: Sequence[str]) -> list[bytes | None]:
    """Returns a value or None for each key, in the same order."""
    names = [_PREFIX + key for key in keys]
    return _use(lambda backend: backend.get_many(names)) if names else []


def take(key: str) -> bytes | None:
    """Removes a key and returns its value. Of several callers, only one gets it."""
    return _use(lambda backend: backend.take(_PREFIX + key))


def delete(*keys: str) -> None:
    if names := [_PREFIX + key for key in keys]:
        _use(lambda backend: backend.delete(names))


def increment(key: str, seconds: float) -> int:
    """Returns 1, then 2, and so on. No other function may read this key."""
    return _use(lambda backend: backend.increment(_PREFIX + key, seconds))


def wait_for(key: str, seconds: float) -> bytes | None:
    """Returns the key's value as soon as it has one, or None after `seconds`.

    A write in this process is noticed at once, and another process's within a quarter of a second.
    """
    limit, alarm = Deadline(seconds, None), Alarm()
    pause, shared = _FIRST_POLL, is_shared()
    with watching(key, alarm.ring):
        while (value := get(key)) is None and (left := limit.left()) > 0:
            alarm.wait(min(pause, left) if shared else left)
            pause = min(pause * 1.5, _SLOWEST_POLL)
    return value


def _use(operation: Callable[[Backend], T]) -> T:
    backend = current_backend()
    if not backend.shared:
        return operation(backend)
    try:
        return over_network(functools.partial(operation, backend))
    except Exception as error:  # each client library has errors of its own
        raise_if_from_signal(error)
        raise ADKError(f"The store failed: {type(error).__name__}: {error}") from error
