"""The places where expiring keys can live. Every method here blocks, and is safe in any thread."""

import contextlib
import heapq
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from astromesh_adk._core.extras import needs_extra
from astromesh_adk.exceptions import ConfigurationError

_REDIS_TIMEOUT = 5.0


class Backend(Protocol):
    """Expiring keys. `add`, `take` and `increment` are atomic between all who share them."""

    shared: bool

    def put(self, key: str, value: bytes, seconds: float) -> None: ...
    def add(self, key: str, value: bytes, seconds: float) -> bool: ...
    def get_many(self, keys: Sequence[str]) -> list[bytes | None]: ...
    def take(self, key: str) -> bytes | None: ...
    def delete(self, keys: Sequence[str]) -> None: ...
    def increment(self, key: str, seconds: float) -> int: ...


class MemoryBackend:
    """Keys in this process. Each call first drops those that have expired."""

    shared = False

    def __init__(self) -> None:
        self._entries: dict[str, tuple[float, bytes]] = {}
        self._expiries: list[tuple[float, str]] = []
        self._lock = threading.RLock()

    def put(self, key: str, value: bytes, seconds: float) -> None:
        expires = time.monotonic() + seconds
        with self._current() as entries:
            entries[key] = expires, value
            heapq.heappush(self._expiries, (expires, key))

    def add(self, key: str, value: bytes, seconds: float) -> bool:
        with self._current() as entries:
            if is_new := key not in entries:
                self.put(key, value, seconds)
            return is_new

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        with self._current() as entries:
            return [entries[key][1] if key in entries else None for key in keys]

    def take(self, key: str) -> bytes | None:
        with self._current() as entries:
            return entries.pop(key)[1] if key in entries else None

    def delete(self, keys: Sequence[str]) -> None:
        for key in keys:
            self.take(key)

    def increment(self, key: str, seconds: float) -> int:
        with self._lock:
            count = int(self.take(key) or 0) + 1
            self.put(key, b"%d" % count, seconds)
            return count

    @contextlib.contextmanager
    def _current(self) -> Iterator[dict[str, tuple[float, bytes]]]:
        with self._lock:
            entries, now = self._entries, time.monotonic()
            while self._expiries and self._expiries[0][0] <= now:
                _, key = heapq.heappop(self._expiries)
                if key in entries and entries[key][0] <= now:
                    del entries[key]
            # A key that was replaced or taken leaves its old expiry behind.
            if len(self._expiries) > 2 * len(entries) + 100:
                self._expiries = sorted((expires, key) for key, (expires, _) in entries.items())
            yield entries


class RedisBackend:
    """Keys in Redis 6.2 or later."""

    shared = True

    def __init__(self, url: str) -> None:
        with needs_extra("redis", "A Redis store"):
            import redis

        try:
            # With a URL, the client repeats no command, so a lost reply cannot count twice.
            self._redis: Any = redis.Redis.from_url(
                url,
                socket_timeout=_REDIS_TIMEOUT,
                socket_connect_timeout=_REDIS_TIMEOUT,
                max_connections=2**31,  # or the 101st thread gets an error
            )
        except ValueError:
            raise ConfigurationError("ASTROMESH_STORE is not a valid Redis URL") from None

    def put(self, key: str, value: bytes, seconds: float) -> None:
        self._redis.set(key, value, px=_milliseconds(seconds))

    def add(self, key: str, value: bytes, seconds: float) -> bool:
        return bool(self._redis.set(key, value, px=_milliseconds(seconds), nx=True))

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        return list(self._redis.mget(keys))

    def take(self, key: str) -> bytes | None:
        value: bytes | None = self._redis.getdel(key)
        return value

    def delete(self, keys: Sequence[str]) -> None:
        self._redis.delete(*keys)

    def increment(self, key: str, seconds: float) -> int:
        count, _ = self._redis.pipeline().incr(key).pexpire(key, _milliseconds(seconds)).execute()
        return int(count)


class DjangoCacheBackend:
    """Keys in one of Django's caches. `connect` returns a new client of that cache."""

    shared = True

    def __init__(self, connect: Callable[[], Any]) -> None:
        self._connect = connect
        self._idle: deque[Any] = deque()

    def put(self, key: str, value: bytes, seconds: float) -> None:
        with self._client() as cache:
            cache.set(key, value, math.ceil(seconds))

    def add(self, key: str, value: bytes, seconds: float) -> bool:
        with self._client() as cache:
            return bool(cache.add(key, value, math.ceil(seconds)))

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        with self._client() as cache:
            found = cache.get_many(keys)
        return [found.get(key) for key in keys]

    def take(self, key: str) -> bytes | None:
        with self._client() as cache:
            value: bytes | None = cache.get(key)
            # Several callers may read the value, but only one deletes it.
            return value if value is not None and cache.delete(key) else None

    def delete(self, keys: Sequence[str]) -> None:
        with self._client() as cache:
            cache.delete_many(keys)

    def increment(self, key: str, seconds: float) -> int:
        with self._client() as cache:
            return 1 if cache.add(key, 1, math.ceil(seconds)) else int(cache.incr(key))

    @contextlib.contextmanager
    def _client(self) -> Iterator[Any]:
        """Lends a client. `caches[alias]` would open a connection for each thread and request."""
        try:
            cache = self._idle.pop()
        except IndexError:
            cache = self._connect()
        yield cache
        self._idle.append(cache)


def _milliseconds(seconds: float) -> int:
    return max(1, math.ceil(seconds * 1000))
