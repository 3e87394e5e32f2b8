# Generated from dial_async.py by scripts/make_sync.py. Do not edit.
"""The one way to connect, for requests and WebSockets alike: TCP, then a proxy, then TLS."""

import ssl
from collections.abc import Callable
from typing import TypeVar

import httpcore

from astromesh_adk._concurrency.tasks_threads import Returns, within
from astromesh_adk._core.deadline import CONNECT_TIMEOUT, Deadline
from astromesh_adk._core.extras import needs_extra
from astromesh_adk._http.http11 import ResponseParser, request_head
from astromesh_adk._http.route import Proxy, Route
from astromesh_adk._http.tcp_threads import SocketStream
from astromesh_adk._http.tls_sync import Stream, TLSStream
from astromesh_adk.exceptions import RemoteTimeoutError

T = TypeVar("T")

NETWORK_ERRORS = (httpcore.NetworkError, httpcore.ProtocolError, httpcore.ProxyError)


def connect_in_time(step: Callable[[], Returns[T]]) -> T:
    """Limits the step to the time for connecting, and reports each failure as `ConnectError`."""
    limit = Deadline(CONNECT_TIMEOUT, None)
    try:
        with within(limit):
            return step()
    except NETWORK_ERRORS as error:
        raise httpcore.ConnectError(str(error)) from None
    except RemoteTimeoutError:
        if limit.left() > 0:
            raise  # it was the call's own deadline
        raise httpcore.ConnectError("no answer while connecting") from None


def dial(route: Route) -> Stream:
    """Returns a stream to the route's server, or to its proxy if that forwards the requests."""
    return connect_in_time(lambda: _dial(route))


def _dial(route: Route) -> Stream:
    first_hop = route.proxy or route
    stream: Stream = SocketStream.connect(first_hop.host, first_hop.port)
    try:
        stream = _secure(stream, first_hop.tls, first_hop.host)
        if route.proxy and not route.forwarded:
            open_tunnel = _open_socks_tunnel if route.proxy.is_socks else _open_http_tunnel
            open_tunnel(stream, route.proxy, route)
            stream = _secure(stream, route.tls, route.host)
    except BaseException:
        stream.drop()
        raise
    return stream


def _secure(stream: Stream, context: ssl.SSLContext | None, host: str) -> Stream:
    if context:
        stream = TLSStream(stream, context, host)
        stream.handshake()
    return stream


def _open_http_tunnel(stream: Stream, proxy: Proxy, route: Route) -> None:
    target = route.authority.encode()
    stream.write(request_head(b"CONNECT", target, [(b"Host", target), *proxy.headers]))
    response = ResponseParser()
    response.expect(b"CONNECT")
    while not response.status:
        response.feed(stream.read())
    if not 200 <= response.status < 300:
        raise httpcore.ProxyError(f"the proxy answered {response.status}")


def _open_socks_tunnel(stream: Stream, proxy: Proxy, route: Route) -> None:
    with needs_extra("socks", "A SOCKS proxy"):
        from socksio import SOCKSError, socks5

    connection = socks5.SOCKS5Connection()

    def ask(request: object) -> object:
        connection.send(request)
        stream.write(connection.data_to_send())
        try:
            return connection.receive_data(stream.read())
        except SOCKSError:
            raise httpcore.ProxyError("the proxy does not speak SOCKS5") from None

    methods = socks5.SOCKS5AuthMethod
    method = methods.USERNAME_PASSWORD if proxy.login else methods.NO_AUTH_REQUIRED
    accepted = ask(socks5.SOCKS5AuthMethodsRequest([method]))
    if accepted != socks5.SOCKS5AuthReply(method) or (
        proxy.login
        and ask(socks5.SOCKS5UsernamePasswordRequest(*proxy.login))
        != socks5.SOCKS5UsernamePasswordReply(success=True)
    ):
        raise httpcore.ProxyError("the proxy wants another user name or password, or none")
    address = route.host, route.port
    reply = ask(socks5.SOCKS5CommandRequest.from_address(socks5.SOCKS5Command.CONNECT, address))
    assert isinstance(reply, socks5.SOCKS5Reply)
    if reply.reply_code != socks5.SOCKS5ReplyCode.SUCCEEDED:
        raise httpcore.ProxyError(f"the proxy answered {reply.reply_code.name}")
