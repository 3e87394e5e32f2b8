"""A server's address and credentials, checked as people type them."""

from __future__ import annotations

import os
import re
import weakref
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, Unpack
from urllib.parse import quote, urlsplit

import attrs

from astromesh_adk._core.checks import require_positive
from astromesh_adk._core.limits import DEFAULT_MAX_BYTES
from astromesh_adk.exceptions import ConfigurationError

if TYPE_CHECKING:
    from ssl import SSLContext

ApiKey: TypeAlias = str | Callable[[], str | Awaitable[str]]
"""A key, or a `def` or `async def` function that returns one before each request."""

SESSION_HEADER = "X-Astromesh-Session"
_KEY_HEADERS = {"Authorization": "Bearer {}", "X-API-Key": "{}"}
_PROXY_SCHEMES = {"": "http", "http": "http", "https": "https"} | dict.fromkeys(
    ("socks", "socks5", "socks5h"), "socks5"
)
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HOST = re.compile(r"[\w.-]+|[\da-f:.]+", re.ASCII)
_OUR_HEADERS = re.compile(
    r"(?i)host|connection|upgrade|content-(length|type)|(accept|transfer)-encoding|sec-websocket-.*"
    f"|{SESSION_HEADER}"
)


class ConnectionOptions(TypedDict, total=False):
    """The keywords that `connect`, `remote`, `bind` and `NodeClient` share.

    Attributes:
        verify: A CA file or folder, an `SSLContext` (so client certificates too), or False.
            By default `SSL_CERT_FILE` or `SSL_CERT_DIR`, else certifi's bundle.
        proxy: An `http://`, `https://` or `socks5://` proxy, or False for none. By default
            `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY` decide.
        headers: Extra headers for every request and handshake.
        max_bytes: The limit for a body, a frame or a stream's unread backlog: 64 MiB by default.
        tools_url: Where this node reaches the app's `tool_urls` or `tools_app`.
        tools_secret: Signs each run's credential for those tools: 32 characters or more. In
            Django, it is derived from `SECRET_KEY` by default.
    """

    verify: bool | str | os.PathLike[str] | SSLContext
    proxy: str | Literal[False] | None
    headers: Mapping[str, str] | None
    max_bytes: int
    tools_url: str | None
    tools_secret: str | None


@attrs.frozen(eq=False)
class Endpoint:
    """Where requests go, and what goes with each."""

    url: str
    headers: tuple[tuple[str, str], ...] = attrs.field(repr=False)
    fixed_secrets: tuple[str, ...] = attrs.field(repr=False)
    verify: bool | str | SSLContext = attrs.field(repr=False)
    proxy: str | Literal[False] | None = attrs.field(repr=False)
    max_bytes: int = attrs.field(repr=False)
    tools_url: str | None = attrs.field(default=None, repr=False)
    tools_secret: str | None = attrs.field(default=None, repr=False)
    rotating_key: RotatingKey | None = attrs.field(default=None, repr=False)

    @property
    def secrets(self) -> tuple[str, ...]:
        """The values that no error may show."""
        return (*self.fixed_secrets, *(self.rotating_key.in_use() if self.rotating_key else ()))


class RotatingKey:
    """An `api_key` that is a function, and those of its values that requests are using."""

    def __init__(self, function: Callable[[], object]) -> None:
        self.function = function
        self._endpoints = weakref.WeakValueDictionary[str, Endpoint]()
        self._latest: Endpoint | None = None  # keeps the newest entry alive between requests

    def apply(self, endpoint: Endpoint, value: str | None) -> Endpoint:
        """Returns `endpoint` with that key in its headers: the same object for the same key."""
        if not (key := clean_key(value, "the value of the api_key function")):
            raise ConfigurationError("the api_key function returned no key")
        if (keyed := self._endpoints.get(key)) is None:
            headers = (*_credentials(key).items(), *endpoint.headers)
            keyed = self._endpoints.setdefault(key, attrs.evolve(endpoint, headers=headers))
        self._latest = keyed
        return keyed

    def in_use(self) -> list[str]:
        # Unlike a loop over the dictionary, this is safe while another thread adds to it.
        return [reference.key for reference in self._endpoints.valuerefs()]

    def __reduce__(self) -> tuple[Any, ...]:
        return RotatingKey, (self.function,)


def node_endpoint(
    url: str, api_key: ApiKey | None, **options: Unpack[ConnectionOptions]
) -> Endpoint:
    if callable(api_key):
        endpoint = new_endpoint(node_url(url), {}, **options)
        _clean_headers(dict(endpoint.headers), _KEY_HEADERS)
        return attrs.evolve(endpoint, rotating_key=RotatingKey(api_key))
    key = clean_key(api_key, "api_key")
    return new_endpoint(node_url(url), _credentials(key) if key else {}, **options)


def _credentials(key: str) -> dict[str, str]:
    return {name: form.format(key) for name, form in _KEY_HEADERS.items()}


def new_endpoint(
    url: str,
    credentials: Mapping[str, str],
    *,
    verify: bool | str | os.PathLike[str] | SSLContext = True,
    proxy: str | Literal[False] | None = None,
    headers: Mapping[str, str] | None = None,
    max_bytes: int = DEFAULT_MAX_BYTES,
    tools_url: str | None = None,
    tools_secret: str | None = None,
    **unknown: object,
) -> Endpoint:
    if unknown:
        raise ConfigurationError(f"a connection has no option {', '.join(unknown)}")
    if isinstance(verify, str | os.PathLike):
        verify = os.path.abspath(os.path.expanduser(verify))
        if not os.path.exists(verify):
            raise ConfigurationError(f"verify: there is no CA file or folder at {verify}")
    elif not isinstance(verify, bool) and not hasattr(verify, "wrap_socket"):
        raise ConfigurationError("verify must be a CA file, an SSLContext, True or False")
    if proxy is not None and proxy is not False:
        proxy = clean_proxy(proxy)
    require_positive(max_bytes, "max_bytes")
    sent = {**credentials, **_clean_headers(headers or {}, credentials)}
    # The last word is the secret in "Bearer KEY". Masking a tenant's short name would help nobody.
    secrets = {
        value.rpartition(" ")[2]
        for name, value in sent.items()
        if len(value) >= 12 or re.search(r"(?i)auth|cookie|key|pass|secret|token", name)
    }
    return Endpoint(
        url,
        tuple(sent.items()),
        tuple(secrets),
        verify,
        proxy,
        max_bytes,
        tools_url=None if tools_url is None else clean_url(tools_url, "tools_url"),
        tools_secret=None if tools_secret is None else clean_secret(tools_secret, "tools_secret"),
    )


def node_url(url: str) -> str:
    return clean_url(url, "the node's URL").removesuffix("/v1")


def clean_url(url: str, name: str) -> str:
    """Normalizes a base URL. No message repeats it: it could be a key in the wrong place."""
    if not isinstance(url, str):
        raise ConfigurationError(f"{name} must be text, not {type(url).__name__}")
    try:
        parts = urlsplit(_trim(url))
        host = (parts.hostname or "").encode("idna").decode()
        port = "" if parts.port is None else f":{parts.port}"
        path = quote(parts.path.rstrip("/"), safe="/%:@!$&'()*+,;=")
    except ValueError:
        raise ConfigurationError(f"{name} has a malformed host, port or path") from None
    if parts.scheme not in ("http", "https"):
        raise ConfigurationError(f"{name} needs a scheme: start it with http:// or https://")
    if "@" in parts.netloc:
        raise ConfigurationError(f"{name} holds a user name or password: use api_key or headers")
    if not _HOST.fullmatch(host):
        raise ConfigurationError(f"{name} has no valid host")
    if parts.query or parts.fragment:
        raise ConfigurationError(f"{name} cannot have a query or a fragment")
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{port}{path}"


def clean_proxy(proxy: str) -> str:
    if not isinstance(proxy, str):
        raise ConfigurationError("proxy must be a URL, or False for none")
    scheme, _, address = _trim(proxy).rpartition("://")
    if scheme.lower() not in _PROXY_SCHEMES:
        raise ConfigurationError(
            "the proxy's URL must start with http://, https:// or socks5://. "
            "For no proxy, pass proxy=False"
        )
    login, at, host = address.rpartition("@")
    host = clean_url(f"http://{host}", "the proxy's URL").removeprefix("http://")
    return f"{_PROXY_SCHEMES[scheme.lower()]}://{quote(login, safe='%:')}{at}{host}"


def clean_key(key: str | None, name: str) -> str:
    if key is None:
        return ""
    if not isinstance(key, str):
        raise ConfigurationError(f"{name} must be text, not {type(key).__name__}")
    key = _trim(key)
    if not (key.isascii() and key.isprintable()):
        raise ConfigurationError(f"{name} holds a line break, control or non-ASCII character")
    return key


def clean_secret(secret: str, name: str) -> str:
    if not isinstance(secret, str) or len(secret := _trim(secret)) < 32:
        raise ConfigurationError(
            f"{name} must be text of 32 characters or more, such as secrets.token_urlsafe() makes"
        )
    return secret


def _clean_headers(headers: Mapping[str, str], credentials: Mapping[str, str]) -> dict[str, str]:
    if not isinstance(headers, Mapping):
        advice = ". For a key that changes, pass a function as api_key" * callable(headers)
        raise ConfigurationError(f"headers must be a mapping, not {type(headers).__name__}{advice}")
    taken = {name.lower() for name in credentials}
    for name in headers:
        if not isinstance(name, str) or not _HEADER_NAME.fullmatch(name):
            raise ConfigurationError("headers has a name that is not a valid header name")
        if name.lower() in taken or _OUR_HEADERS.fullmatch(name):
            raise ConfigurationError(f"headers cannot set {name}: the client sets it")
    return {name: clean_key(value, f"the header {name}") for name, value in headers.items()}


def _trim(text: str) -> str:
    return text.removeprefix("\ufeff").strip()
