"""The one way that an operation goes out over HTTP: pooled, retried when safe, and bounded."""

import logging
from collections.abc import AsyncIterator, Callable
from typing import Any, TypeVar

import httpcore
import httpx

from astromesh_adk._io.aio.concurrency import Returns, sleep, within
from astromesh_adk._io.aio.network import Wire, current_pool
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


class Dialer(httpcore.AsyncNetworkBackend):
    """Has httpcore use our wire, which heeds deadlines and can be dropped without waiting."""

    wire: Wire | None = None

    async def connect_tcp(self, host: str, port: int, *args: Any, **kwargs: Any) -> Wire:
        self.wire = await Wire.connect(host, port)
        return self.wire

    def drop(self) -> None:
        if self.wire:
            self.wire.drop()


class Lane(httpx.AsyncHTTPTransport):
    """An httpx transport with one connection. respx and OpenTelemetry hook in at this level."""

    def __init__(self, route: Route) -> None:
        # In place of the parent's set-up, which has no argument for a network backend.
        dialer = Dialer()
        self.route = route
        self.drop = dialer.drop
        self._pool = httpcore.AsyncConnectionPool(
            ssl_context=route.tls, proxy=route.proxy, network_backend=dialer
        )


async def send(connection: Connection, operation: Operation[T], timeout: float | None) -> T:
    deadline = Deadline(timeout, connection.url)
    async with within(deadline):
        return await fetch(connection, operation, deadline)


async def fetch(connection: Connection, operation: Operation[T], deadline: Deadline) -> T:
    """`send`, as one step of a call that enforces its own deadline."""
    return parse_body(connection, operation, await request(connection, operation, deadline, _read))


async def request(
    connection: Connection,
    operation: Operation[Any],
    deadline: Deadline,
    read: Callable[[httpx.Response, BodyDecoder], Returns[T]],
) -> T:
    """Gives what `read` makes of a successful response."""
    route = route_to(connection)
    pool = await current_pool()

    async def attempt() -> T:
        outgoing = build_request(connection, operation)
        lane: Lane = pool.take(route) or Lane(route)
        try:
            response = await lane.handle_async_request(outgoing)
            decoder = BodyDecoder(connection, response.headers.raw)
            status = response.status_code
            log_response(connection, operation, status)
            if not 200 <= status < 300:
                body = await _read(response, decoder)
                raise errors.status_error(connection, operation, status, response.headers, body)
            value = await read(response, decoder)
            await response.aclose()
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

    return await with_retries(attempt, operation, deadline)


async def with_retries(
    attempt: Callable[[], Returns[T]], operation: Operation[Any], deadline: Deadline
) -> T:
    retries, started = 0, deadline.elapsed()
    while True:
        try:
            return await attempt()
        except RemoteError as error:
            spent = deadline.elapsed() - started
            delay = retry_delay(error, operation.method, retries, spent, deadline)
            failure = operation.method, operation.path, error.status or type(error).__name__
            if delay is None:
                logger.debug("%s %s failed: %s", *failure)
                raise
        logger.debug("%s %s failed: %s; retrying in %.2f s", *failure, delay)
        await sleep(delay)
        retries += 1


def log_response(connection: Connection, operation: Operation[Any], status: int) -> None:
    # Not the query, which can hold a session id or a token.
    where = connection.url, operation.path, operation.path_params or ""
    logger.debug("%s %s%s %r: %d", operation.method, *where, status)


async def body_pieces(response: httpx.Response, decoder: BodyDecoder) -> AsyncIterator[bytes]:
    stream: Any = response.stream
    async for piece in stream:
        yield decoder.decode(piece)


async def _read(response: httpx.Response, decoder: BodyDecoder) -> bytearray:
    body = bytearray()  # joining a list would hold a large answer twice
    async for piece in body_pieces(response, decoder):
        body += piece
    return body
