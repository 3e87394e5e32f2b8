# Generated from astromesh_adk/_async/transport.py by scripts/make_sync.py. Do not edit.
"""The one way that an operation goes out over HTTP: pooled, retried when safe, and bounded."""

import logging
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import httpcore
import httpx

from astromesh_adk._io.blocking.concurrency import Returns, sleep, within
from astromesh_adk._io.blocking.network import Wire, current_pool
from astromesh_adk._io.route import Route, build_request, route_to
from astromesh_adk._protocol import errors
from astromesh_adk._protocol.http import BodyDecoder, parse_body
from astromesh_adk._protocol.retries import retry_delay
from astromesh_adk._values.connection import Connection
from astromesh_adk._values.deadline import Deadline
from astromesh_adk.exceptions import RemoteError
from astromesh_node_api.types import Operation

T = TypeVar("T")

logger = logging.getLogger("astromesh_adk")


class Dialer(httpcore.NetworkBackend):
    """Has httpcore use our wire, which heeds deadlines and can be dropped without waiting."""

    wire: Wire | None = None

    def connect_tcp(self, host: str, port: int, *args: Any, **kwargs: Any) -> Wire:
        self.wire = Wire.connect(host, port)
        return self.wire

    def drop(self) -> None:
        if self.wire:
            self.wire.drop()


class Lane(httpx.HTTPTransport):
    """An httpx transport with one connection. respx and OpenTelemetry hook in at this level."""

    def __init__(self, route: Route) -> None:
        # In place of the parent's set-up, which has no argument for a network backend.
        dialer = Dialer()
        self.route = route
        self.drop = dialer.drop
        self._pool = httpcore.ConnectionPool(
            ssl_context=route.tls, proxy=route.proxy, network_backend=dialer
        )


def send(connection: Connection, operation: Operation[T], timeout: float | None) -> T:
    deadline = Deadline(timeout, connection.url)
    with within(deadline):
        return fetch(connection, operation, deadline)


def fetch(connection: Connection, operation: Operation[T], deadline: Deadline) -> T:
    """`send`, as one step of a call that enforces its own deadline."""
    return parse_body(connection, operation, request(connection, operation, deadline, _read))


def request(
    connection: Connection,
    operation: Operation[Any],
    deadline: Deadline,
    read: Callable[[httpx.Response, BodyDecoder], Returns[T]],
) -> T:
    """Gives what `read` makes of a successful response."""
    route = route_to(connection)
    pool = current_pool()

    def attempt() -> T:
        outgoing = build_request(connection, operation)
        lane: Lane = pool.take(route) or Lane(route)
        try:
            response = lane.handle_request(outgoing)
            decoder = BodyDecoder(connection, response.headers.raw)
            status = response.status_code
            log_response(connection, operation, status)
            if not 200 <= status < 300:
                body = _read(response, decoder)
                raise errors.status_error(connection, operation, status, response.headers, body)
            value = read(response, decoder)
            response.close()
        except BaseException as error:
            # After an error response too: the node hangs up unannounced after a plain 500.
            lane.drop()
            if isinstance(error, httpx.ConnectError | httpx.ProxyError):
                raise errors.unreachable(connection, error) from None
            if isinstance(error, httpx.HTTPError):
                raise errors.lost(connection, error) from None
            raise
        pool.give(lane)
        return value

    return with_retries(attempt, operation, deadline)


def with_retries(
    attempt: Callable[[], Returns[T]], operation: Operation[Any], deadline: Deadline
) -> T:
    retries, started = 0, deadline.elapsed()
    while True:
        try:
            return attempt()
        except RemoteError as error:
            spent = deadline.elapsed() - started
            delay = retry_delay(error, operation.method, retries, spent, deadline)
            failure = operation.method, operation.path, error.status or type(error).__name__
            if delay is None:
                logger.debug("%s %s failed: %s", *failure)
                raise
        logger.debug("%s %s failed: %s; retrying in %.2f s", *failure, delay)
        sleep(delay)
        retries += 1


def log_response(connection: Connection, operation: Operation[Any], status: int) -> None:
    # Not the query, which can hold a session id or a token.
    where = connection.url, operation.path, operation.path_params or ""
    logger.debug("%s %s%s %r: %d", operation.method, *where, status)


def body_pieces(response: httpx.Response, decoder: BodyDecoder) -> Iterator[bytes]:
    stream: Any = response.stream
    for piece in stream:
        yield decoder.decode(piece)


def _read(response: httpx.Response, decoder: BodyDecoder) -> bytearray:
    body = bytearray()  # joining a list would hold a large answer twice
    for piece in body_pieces(response, decoder):
        body += piece
    return body
