"""Chooses the store: `ASTROMESH_STORE`, else Django's default cache, else this process."""

import functools
import os
import pkgutil
import sys
from typing import Any

from astromesh_adk._store.backends import Backend, DjangoCacheBackend, MemoryBackend, RedisBackend
from astromesh_adk.exceptions import ConfigurationError

# These two share nothing, and they drop keys early or keep none.
_UNSHARED_CACHES = {"LocMemCache", "DummyCache"}
# These two drop keys at random when full, and two processes can both add one key.
_UNSAFE_CACHES = {"DatabaseCache", "FileBasedCache"}


def django_settings() -> Any:
    """Returns Django's settings if this is a Django project, and otherwise None."""
    settings = getattr(sys.modules.get("django.conf"), "settings", None)
    return settings if settings is not None and settings.configured else None


def current_backend() -> Backend:
    settings = django_settings()
    named = getattr(settings, "ASTROMESH_STORE", None) or os.environ.get("ASTROMESH_STORE", "")
    if not isinstance(named, str):
        raise ConfigurationError(f"ASTROMESH_STORE must be text, not {type(named).__name__}")
    if "://" in (named := named.strip()):
        return _redis(named)
    alias = named or "default"
    cache = settings.CACHES.get(alias) if settings is not None else None
    if cache is None and named:
        raise ConfigurationError(
            "ASTROMESH_STORE must be a redis:// URL, or the name of one of Django's CACHES"
        )
    if cache is None:
        return _memory()
    kinds = _class_names(cache["BACKEND"])
    if named and kinds & _UNSAFE_CACHES:
        raise ConfigurationError(
            f"ASTROMESH_STORE names the cache {alias!r}, whose backend is not atomic between "
            "processes. Use a Redis or Memcached one."
        )
    if kinds & (_UNSHARED_CACHES | _UNSAFE_CACHES):
        return _memory()
    return _django_cache(alias, repr(cache))


@functools.cache
def _class_names(backend: str) -> set[str]:
    """Includes the bases, because monitoring packages subclass Django's backends."""
    return {kind.__name__ for kind in pkgutil.resolve_name(backend).__mro__}


_memory = functools.cache(MemoryBackend)
_redis = functools.cache(RedisBackend)
_memory()  # now, so that two threads cannot each make one


@functools.cache
def _django_cache(alias: str, configuration: str) -> Backend:
    """`configuration` is part of the key, so that `override_settings` takes effect."""
    from django.core.cache import caches

    return DjangoCacheBackend(functools.partial(caches.create_connection, alias))


def _forget_in_child() -> None:
    """A child's copy of a pending call could be taken a second time, and sockets are not shared."""
    _django_cache.cache_clear()
    _memory.cache_clear()
    _memory()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_in_child)
