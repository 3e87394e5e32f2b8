"""Where a call goes: a fake, `runtime=`, `bind`, `remote`, `connect` or the local runtime."""

import os
from contextvars import ContextVar
from typing import TypeAlias, Unpack

from astromesh_adk._agent.fakes import FakeAgents
from astromesh_adk._agent.runtime import LocalRuntime
from astromesh_adk._core.endpoint import (
    ApiKey,
    ConnectionOptions,
    Endpoint,
    clean_url,
    node_endpoint,
    node_url,
)
from astromesh_adk.exceptions import ConfigurationError

Target: TypeAlias = Endpoint | LocalRuntime | FakeAgents

active_fakes: list[FakeAgents] = []
default_runtime = LocalRuntime()
_connected: Endpoint | None = None
_scopes: ContextVar[tuple[Endpoint, ...]] = ContextVar("astromesh_adk.remote", default=())


def connect(
    url: str | None = None, api_key: ApiKey | None = None, **options: Unpack[ConnectionOptions]
) -> None:
    """Sends the process's runs to a node. Nothing is opened until the first call.

    `url` defaults to `ASTROMESH_URL`. `api_key` defaults to `ASTROMESH_API_KEY`, unless
    `ASTROMESH_URL` names another node, which that key then belongs to. `api_key` may also be a
    function, `def` or `async def`, which is asked for the key before each request.

    Raises:
        ConfigurationError: There is no URL, or the URL, key or an option is not valid.
    """
    global _connected
    configured = os.environ.get("ASTROMESH_URL", "").strip()
    if url is None and not configured:
        raise ConfigurationError("connect() needs a url, or ASTROMESH_URL in the environment")
    url = clean_url(configured, "ASTROMESH_URL") if url is None else url
    if api_key is None and (not configured or _is_same_node(configured, url)):
        api_key = os.environ.get("ASTROMESH_API_KEY")
    _connected = node_endpoint(url, api_key, **options)


def _is_same_node(first: str, second: str) -> bool:
    try:
        return node_url(first) == node_url(second)
    except ConfigurationError:
        return False


def disconnect() -> None:
    """Undoes `connect`. Calls in flight carry on."""
    global _connected
    _connected = None


class remote:
    """Sends the runs inside a `with` or `async with` block to a node, ahead of `connect`.

    The block holds for this thread or task, and for the tasks that it starts.

    Raises:
        ConfigurationError: The URL, key or an option is not valid.
    """

    def __init__(
        self, url: str, api_key: ApiKey | None = None, **options: Unpack[ConnectionOptions]
    ) -> None:
        self._endpoint = node_endpoint(url, api_key, **options)

    def __enter__(self) -> None:
        _scopes.set((self._endpoint, *_scopes.get()))

    def __exit__(self, *exc_info: object) -> None:
        # No token is kept, so one instance can serve many threads and tasks at once.
        scopes = list(_scopes.get())
        if self._endpoint in scopes:
            scopes.remove(self._endpoint)
            _scopes.set(tuple(scopes))

    async def __aenter__(self) -> None:
        self.__enter__()

    async def __aexit__(self, *exc_info: object) -> None:
        self.__exit__()

    def __repr__(self) -> str:
        return f"remote({self._endpoint.url!r})"


def endpoint_in_effect(bound: Endpoint | None = None) -> Endpoint | None:
    scopes = _scopes.get()
    return bound or (scopes[0] if scopes else _connected)


def require_endpoint(bound: Endpoint | None = None) -> Endpoint:
    if endpoint := endpoint_in_effect(bound):
        return endpoint
    raise ConfigurationError("there is no node to talk to: call connect(url, api_key) first")


def choose_target(
    bound: Endpoint | None, runtime: LocalRuntime | None, local: LocalRuntime = default_runtime
) -> Target:
    if runtime is not None and not isinstance(runtime, LocalRuntime):
        raise ConfigurationError(f"runtime must be a LocalRuntime, not {type(runtime).__name__}")
    return (active_fakes[-1] if active_fakes else runtime) or endpoint_in_effect(bound) or local
