# Generated from astromesh_adk/_async/socket_run.py by scripts/make_sync.py. Do not edit.
"""A run over the node's WebSocket."""

import httpcore

from astromesh_adk._io.blocking.concurrency import within
from astromesh_adk._io.blocking.network import Wire
from astromesh_adk._io.blocking.websocket import WebSocket
from astromesh_adk._io.handshake import FrameTooLarge
from astromesh_adk._io.route import Route, route_to
from astromesh_adk._protocol import errors, runs
from astromesh_adk._protocol.http import request_target
from astromesh_adk._sync.feed import Outlet
from astromesh_adk._sync.transport import Dialer, log_response, with_retries
from astromesh_adk._values.call import Call
from astromesh_adk._values.connection import Connection
from astromesh_adk._values.deadline import CONNECT_TIMEOUT, Deadline
from astromesh_adk._values.results import RunResult, StreamEvent
from astromesh_adk.exceptions import RemoteTimeoutError

_NETWORK_ERRORS = (httpcore.NetworkError, httpcore.ProtocolError, httpcore.ProxyError)


def run_over_socket(
    connection: Connection, call: Call, deadline: Deadline, outlet: Outlet[StreamEvent]
) -> RunResult:
    operation = runs.socket_operation(call)
    url = "ws" + connection.url.removeprefix("http") + request_target(operation)
    dialer = Dialer()

    def open_socket() -> WebSocket:
        dialer.drop()  # what an earlier attempt left
        try:
            with within(Deadline(CONNECT_TIMEOUT, connection.url)):
                wire = _dial(dialer, route_to(connection))
                socket = WebSocket(wire, url, connection.max_bytes)
                refusal = socket.handshake(connection.headers)
        except _NETWORK_ERRORS as error:
            raise errors.unreachable(connection, error) from None
        except RemoteTimeoutError:
            if deadline.left() <= 0:
                raise
            raise errors.unreachable(connection, "no answer to the handshake") from None
        log_response(connection, operation, refusal.status if refusal else 101)
        if refusal:
            status, headers, body = refusal.status, refusal.headers, refusal.body
            raise errors.status_error(connection, operation, status, headers, body)
        return socket

    try:
        socket = with_retries(open_socket, operation, deadline)
        result = socket.ask(runs.socket_query(call), runs.FrameReader(connection, outlet.emit).read)
        socket.say_goodbye()
    except _NETWORK_ERRORS as error:
        raise errors.lost(connection, error) from None
    except FrameTooLarge:
        raise runs.frame_too_large(connection) from None
    finally:
        dialer.drop()
    return result


def _dial(dialer: Dialer, route: Route) -> Wire:
    if proxy := route.proxy:
        tunnel = httpcore.URL(
            scheme=b"http", host=proxy.url.host, port=proxy.url.port, target=route.authority
        )
        headers = [(b"Host", route.authority.encode()), *proxy.headers]
        response = httpcore.ConnectionPool(network_backend=dialer).handle_request(
            httpcore.Request("CONNECT", tunnel, headers=headers)
        )
        if not 200 <= response.status < 300:
            raise httpcore.ProxyError(f"the proxy answered {response.status}")
    wire = dialer.wire if proxy and dialer.wire else dialer.connect_tcp(route.host, route.port)
    return wire.start_tls(route.tls, route.host) if route.tls else wire
