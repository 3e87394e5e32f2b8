"""Where a call goes: a fake, `runtime=`, `bind`, `remote`, `connect` or the local runtime."""

import os
from contextvars import ContextVar
from typing import TypeAlias, Unpack

from astromesh_adk._values.connection import (
    Connection,
    ConnectionOptions,
    node_connection,
    node_url,
)
from astromesh_adk._values.fakes import FakeAgents
from astromesh_adk._values.runtime import LocalRuntime
from astromesh_adk.exceptions import ConfigurationError

Target: TypeAlias = Connection | LocalRuntime | FakeAgents

active_fakes: list[FakeAgents] = []
default_runtime = LocalRuntime()
_connected: Connection | None = None
_scopes: ContextVar[tuple[Connection, ...]] = ContextVar("astromesh_adk.remote", default=())


def connect(
    url: str | None = None, api_key: str | None = None, **options: Unpack[ConnectionOptions]
) -> None:
    """Sends the process's runs to a node. Nothing is opened until the first call.

    `url` defaults to `ASTROMESH_URL`. `api_key` defaults to `ASTROMESH_API_KEY`, unless
    `ASTROMESH_URL` names another node, which that key then belongs to.

    Raises:
        ConfigurationError: There is no URL, or the URL, key or an option is not valid.
    """
    global _connected
    configured = os.environ.get("ASTROMESH_URL", "").strip()
    if url is None and not configured:
        raise ConfigurationError("connect() needs a url, or ASTROMESH_URL in the environment")
    url = configured if url is None else url
    if api_key is None and (not configured or node_url(configured) == node_url(url)):
        api_key = os.environ.get("ASTROMESH_API_KEY")
    _connected = node_connection(url, api_key, **options)


def disconnect() -> None:
    """Undoes `connect`. Calls in flight carry on. Raises nothing."""
    global _connected
    _connected = None


class remote:
    """Sends the runs inside a `with` or `async with` block to a node, ahead of `connect`.

    The block holds for this thread or task, and for the tasks that it starts.

    Raises:
        ConfigurationError: The URL, key or an option is not valid.
    """

    def __init__(
        self, url: str, api_key: str | None = None, **options: Unpack[ConnectionOptions]
    ) -> None:
        self._connection = node_connection(url, api_key, **options)

    def __enter__(self) -> None:
        _scopes.set((self._connection, *_scopes.get()))

    def __exit__(self, *exc_info: object) -> None:
        # No token is kept, so one instance can serve many threads and tasks at once.
        scopes = list(_scopes.get())
        if self._connection in scopes:
            scopes.remove(self._connection)
            _scopes.set(tuple(scopes))

    async def __aenter__(self) -> None:
        self.__enter__()

    async def __aexit__(self, *exc_info: object) -> None:
        self.__exit__()

    def __repr__(self) -> str:
        return f"remote({self._connection.url!r})"


def connection_in_effect(bound: Connection | None = None) -> Connection | None:
    scopes = _scopes.get()
    return bound or (scopes[0] if scopes else _connected)


def require_connection(bound: Connection | None = None) -> Connection:
    if connection := connection_in_effect(bound):
        return connection
    raise ConfigurationError("there is no node to talk to: call connect(url, api_key) first")


def choose_target(
    bound: Connection | None, runtime: LocalRuntime | None, local: LocalRuntime = default_runtime
) -> Target:
    if runtime is not None and not isinstance(runtime, LocalRuntime):
        raise ConfigurationError(f"runtime must be a LocalRuntime, not {type(runtime).__name__}")
    return (active_fakes[-1] if active_fakes else runtime) or connection_in_effect(bound) or local
