"""Tells the waiters in this process, of either mode, that a key was written."""

import contextlib
import threading
from collections.abc import Callable, Iterator

_watchers: dict[str, tuple[Callable[[], None], ...]] = {}
_lock = threading.RLock()


@contextlib.contextmanager
def watching(key: str, wake: Callable[[], None]) -> Iterator[None]:
    with _lock:
        _watchers[key] = (*_watchers.get(key, ()), wake)
    try:
        yield
    finally:
        with _lock:
            if others := tuple(other for other in _watchers[key] if other is not wake):
                _watchers[key] = others
            else:
                del _watchers[key]


def announce(key: str) -> None:
    for wake in _watchers.get(key, ()):
        wake()
