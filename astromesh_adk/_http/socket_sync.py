# Generated from socket_async.py by scripts/make_sync.py. Do not edit.
"""Opens a WebSocket, sends one message and reads the replies."""

from collections.abc import Callable
from typing import Any, TypeVar

import httpcore

from astromesh_adk._concurrency.tasks_threads import within
from astromesh_adk._core.deadline import CONNECT_TIMEOUT, Deadline
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._http import errors
from astromesh_adk._http.encoding import request_target, session_header
from astromesh_adk._http.handshake import FrameTooLarge
from astromesh_adk._http.keys_sync import with_current_key
from astromesh_adk._http.route import Route, route_to
from astromesh_adk._http.tcp_threads import SocketStream
from astromesh_adk._http.transport_sync import NetworkBackend, log_response
from astromesh_adk._http.websocket_threads import WebSocket
from astromesh_adk.exceptions import RemoteTimeoutError
from astromesh_node_api.types import Operation

T = TypeVar("T")

_NETWORK_ERRORS = (httpcore.NetworkError, httpcore.ProtocolError, httpcore.ProxyError)


def exchange(
    endpoint: Endpoint,
    operation: Operation[Any],
    deadline: Deadline,
    message: bytes,
    on_frame: Callable[[bytes, bool], T | None],
) -> T:
    """Sends `message`, then passes each frame to `on_frame` until that returns a value."""
    url = "ws" + endpoint.url.removeprefix("http") + request_target(operation)
    backend, in_use = NetworkBackend(), []

    def open_socket(keyed: Endpoint) -> WebSocket:
        in_use.append(keyed)  # so that its key stays masked
        backend.drop()  # what an earlier attempt left
        try:
            with within(Deadline(CONNECT_TIMEOUT, endpoint.url)):
                stream = _dial(backend, route_to(endpoint))
                socket = WebSocket(stream, url, endpoint.max_bytes)
                refusal = socket.handshake((*keyed.headers, *session_header(operation).items()))
        except _NETWORK_ERRORS as error:
            raise errors.unreachable(endpoint, error) from None
        except RemoteTimeoutError:
            if deadline.left() <= 0:
                raise
            raise errors.unreachable(endpoint, "no answer to the handshake") from None
        log_response(endpoint, operation, refusal.status if refusal else 101)
        if refusal:
            status, headers, body = refusal.status, refusal.headers, refusal.body
            raise errors.status_error(
                endpoint, operation, status, headers, body, is_run=True, is_socket=True
            )
        return socket

    try:
        socket = with_current_key(open_socket, endpoint, operation, deadline)
        result = socket.ask(message, on_frame)
        socket.say_goodbye()
    except _NETWORK_ERRORS as error:
        raise errors.lost(endpoint, error) from None
    except FrameTooLarge:
        raise errors.frame_too_large(endpoint) from None
    finally:
        backend.drop()
    return result


def _dial(backend: NetworkBackend, route: Route) -> SocketStream:
    if proxy := route.proxy:
        tunnel = httpcore.URL(
            scheme=b"http", host=proxy.url.host, port=proxy.url.port, target=route.authority
        )
        headers = [(b"Host", route.authority.encode()), *proxy.headers]
        response = httpcore.ConnectionPool(network_backend=backend).handle_request(
            httpcore.Request("CONNECT", tunnel, headers=headers)
        )
        if not 200 <= response.status < 300:
            raise httpcore.ProxyError(f"the proxy answered {response.status}")
    stream = (
        backend.stream if proxy and backend.stream else backend.connect_tcp(route.host, route.port)
    )
    return stream.start_tls(route.tls, route.host) if route.tls else stream
