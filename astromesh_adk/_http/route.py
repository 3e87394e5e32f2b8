"""How a connection's bytes travel. TLS and the proxy are chosen once, for HTTP and sockets."""

import contextlib
import functools
import ipaddress
import os
import ssl
import urllib.request
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import httpcore
import httpx

from astromesh_adk._core.endpoint import Endpoint, clean_key, clean_proxy
from astromesh_adk._core.json import encode
from astromesh_adk._http.encoding import request_target, session_header
from astromesh_adk.exceptions import ConfigurationError
from astromesh_node_api.types import Operation


class Route(NamedTuple):
    """Connections with equal routes can share sockets: keys go with each request."""

    host: str
    port: int
    tls: ssl.SSLContext | None
    proxy_url: str | None

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def proxy(self) -> httpcore.Proxy | None:
        if self.proxy_url is None:
            return None
        parts = urlsplit(self.proxy_url)
        login = unquote(parts.username or "").encode(), unquote(parts.password or "").encode()
        url = f"http://{parts.netloc.rpartition('@')[2]}"
        return httpcore.Proxy(url, auth=login if parts.username else None)


@functools.lru_cache(maxsize=128)
def route_to(endpoint: Endpoint) -> Route:
    url = urlsplit(endpoint.url)
    host, secure = url.hostname or "", url.scheme == "https"
    port = (443 if secure else 80) if url.port is None else url.port
    proxy = endpoint.proxy
    if proxy is None:
        proxy = _proxy_from_environment(url.scheme, host, port)
    return Route(host, port, _tls(endpoint.verify) if secure else None, proxy or None)


def build_request(endpoint: Endpoint, operation: Operation[Any]) -> httpx.Request:
    url, fixed_headers = _request_head(endpoint, request_target(operation))
    headers = list(fixed_headers)
    body = b""
    if operation.body is not None:
        body = encode(operation.body)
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
    for exempt in proxies.get("no", "").split(","):
        with contextlib.suppress(ValueError):  # a name, which urllib has dealt with
            if ipaddress.ip_address(host) in ipaddress.ip_network(exempt.strip(), strict=False):
                return None
    return clean_proxy(proxy)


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
