"""How a connection's bytes travel. TLS and the proxy are chosen once, for HTTP and sockets."""

import base64
import contextlib
import functools
import ipaddress
import os
import ssl
import urllib.request
from typing import Any, NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

from astromesh_adk._core.endpoint import Endpoint, clean_key, clean_proxy
from astromesh_adk._core.json import encode_body
from astromesh_adk._http.encoding import request_target, session_header
from astromesh_adk._http.lean_httpx import httpx
from astromesh_adk.exceptions import ConfigurationError
from astromesh_node_api.types import Operation

_DEFAULT_PORTS = {"http": 80, "https": 443, "socks5": 1080}


class Proxy(NamedTuple):
    host: str
    port: int
    tls: ssl.SSLContext | None
    is_socks: bool
    login: tuple[bytes, bytes] | None

    @property
    def headers(self) -> list[tuple[bytes, bytes]]:
        if self.login is None:
            return []
        return [(b"Proxy-Authorization", b"Basic " + base64.b64encode(b":".join(self.login)))]

    def __repr__(self) -> str:
        return f"Proxy({self.host!r}, {self.port})"


class Route(NamedTuple):
    """Connections with equal routes can share sockets: keys go with each request.

    Attributes:
        forwarded: Whether the proxy is sent each request, as plain HTTP is. Otherwise it is asked
            for a tunnel.
    """

    host: str
    port: int
    tls: ssl.SSLContext | None
    proxy: Proxy | None
    forwarded: bool

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def tunnelled(self) -> "Route":
        """Returns the route for a WebSocket, since few proxies forward an upgrade."""
        return self._replace(forwarded=False) if self.forwarded else self


@functools.lru_cache(maxsize=128)
def route_to(endpoint: Endpoint) -> Route:
    scheme, host, port = _address(endpoint.url)
    proxy_url = endpoint.proxy
    if proxy_url is None:
        proxy_url = _proxy_from_environment(scheme, host, port)
    proxy = _proxy(proxy_url, endpoint) if proxy_url else None
    tls = _tls(endpoint.verify) if scheme == "https" else None
    return Route(host, port, tls, proxy, bool(proxy and not proxy.is_socks and not tls))


def _address(url: str) -> tuple[str, str, int]:
    parts = urlsplit(url)
    port = _DEFAULT_PORTS[parts.scheme] if parts.port is None else parts.port
    return parts.scheme, parts.hostname or "", port


def _proxy(url: str, endpoint: Endpoint) -> Proxy:
    (scheme, host, port), parts = _address(url), urlsplit(url)
    login = unquote_to_bytes(parts.username or ""), unquote_to_bytes(parts.password or "")
    tls = _tls(endpoint.verify) if scheme == "https" else None
    return Proxy(host, port, tls, scheme == "socks5", login if parts.username else None)


def build_request(endpoint: Endpoint, operation: Operation[Any]) -> httpx.Request:
    url, fixed_headers = _request_head(endpoint, request_target(operation))
    headers = list(fixed_headers)
    body = b""
    if operation.body is not None:
        body = encode_body(operation.body)
        headers.append((b"Content-Type", b"application/json"))
    for name, value in (session_header(operation) | operation.headers).items():
        if value is not None:
            headers.append((name.encode(), clean_key(str(value), f"the header {name}").encode()))
    if body or operation.method != "GET":
        headers.append((b"Content-Length", b"%d" % len(body)))
    return httpx.Request(operation.method, url, headers=headers, stream=httpx.ByteStream(body))


@functools.lru_cache(maxsize=128)
def _request_head(
    endpoint: Endpoint, target: str
) -> tuple[httpx.URL, tuple[tuple[bytes, bytes], ...]]:
    try:
        url = httpx.URL(endpoint.url + target)
    except (httpx.InvalidURL, ValueError) as error:
        raise ConfigurationError(f"the request has no valid URL: {error}") from None
    headers = [(name.encode(), value.encode()) for name, value in endpoint.headers]
    return url, ((b"Host", url.netloc), (b"Accept-Encoding", b"gzip"), *headers)


def _proxy_from_environment(scheme: str, host: str, port: int) -> str | None:
    proxies = urllib.request.getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(f"{host}:{port}"):
        return None
    if any(_exempts(entry, scheme, host, port) for entry in proxies.get("no", "").split(",")):
        return None
    return clean_proxy(proxy)


def _exempts(entry: str, scheme: str, host: str, port: int) -> bool:
    """Reads the entries of NO_PROXY that urllib does not: networks, wildcards and URLs."""
    only_scheme, _, pattern = entry.strip().lower().rpartition("://")
    if only_scheme not in ("", "all", scheme):
        return False
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(pattern, strict=False)
    name = f"[{host}]" if ":" in host else host
    pattern = pattern.rstrip("/").removesuffix(f":{port}")
    if pattern.startswith("*"):
        # "*.example.com" means its subdomains, and "*example.com" the domain too.
        domain = pattern.removeprefix("*")
        return not domain or name == domain or name.endswith("." + domain.removeprefix("."))
    return name == pattern or bool(only_scheme and not pattern)


def _tls(verify: bool | str | ssl.SSLContext) -> ssl.SSLContext:
    if verify is True:
        verify = os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR") or True
    if not isinstance(verify, bool | str):
        return verify
    try:
        return _load_tls(verify, os.stat(verify).st_mtime if isinstance(verify, str) else 0)
    except OSError as error:
        raise ConfigurationError(f"no CA certificates in {verify}: {error}") from None


@functools.lru_cache(maxsize=16)
def _load_tls(verify: bool | str, modified: float) -> ssl.SSLContext:
    """Takes tens of milliseconds, hence the cache. `modified` makes it notice a new file."""
    if isinstance(verify, bool):
        return httpx.create_ssl_context(verify, trust_env=False)
    if os.path.isdir(verify):
        return ssl.create_default_context(capath=verify)
    return ssl.create_default_context(cafile=verify)
