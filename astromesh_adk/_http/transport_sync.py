# Generated from transport_async.py by scripts/make_sync.py. Do not edit.
"""The one way that an operation goes out over HTTP: pooled, retried when safe, and bounded."""

import logging
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

from astromesh_adk._concurrency.tasks_threads import Returns, restores_context, within
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._http import errors
from astromesh_adk._http.connection_sync import SingleConnectionTransport
from astromesh_adk._http.encoding import BodyDecoder, parse_body
from astromesh_adk._http.keys_sync import with_current_key
from astromesh_adk._http.lean_httpx import httpx
from astromesh_adk._http.retries import MayRepeat
from astromesh_adk._http.route import build_request, route_to
from astromesh_adk._http.tcp_threads import current_pools
from astromesh_node_api.types import Operation

T = TypeVar("T")

logger = logging.getLogger("astromesh_adk")


@restores_context
def send(endpoint: Endpoint, operation: Operation[T], timeout: float | None) -> T:
    deadline = Deadline(timeout, endpoint.url)
    with within(deadline):
        return fetch(endpoint, operation, deadline)


def fetch(
    endpoint: Endpoint,
    operation: Operation[T],
    deadline: Deadline,
    *,
    is_run: bool = False,
    may_repeat: MayRepeat | None = None,
) -> T:
    """Sends the operation as one step of a call that enforces its own deadline."""
    body = request(endpoint, operation, deadline, _read, is_run=is_run, may_repeat=may_repeat)
    return parse_body(endpoint, operation, body)


def request(
    endpoint: Endpoint,
    operation: Operation[Any],
    deadline: Deadline,
    read: Callable[[httpx.Response, BodyDecoder], Returns[T]],
    *,
    is_run: bool = False,
    may_repeat: MayRepeat | None = None,
) -> T:
    """Sends the operation, passes a successful response to `read`, and returns its value."""
    route = route_to(endpoint)
    pools = current_pools()

    def attempt(keyed: Endpoint) -> T:
        outgoing = build_request(keyed, operation)
        transport = pools.take_connection(route) or SingleConnectionTransport(route)
        try:
            response = transport.handle_request(outgoing)
            decoder = BodyDecoder(endpoint, response.headers.raw)
            status = response.status_code
            log_response(endpoint, operation, status)
            value: Any = (read if response.is_success else _read)(response, decoder)
        except BaseException as error:
            transport.drop()
            if isinstance(error, httpx.ConnectError):
                raise errors.unreachable(endpoint, error) from None
            if isinstance(error, httpx.HTTPError):
                raise errors.lost(endpoint, error) from None
            raise
        # The node hangs up unannounced after a plain 500.
        if status < 500 and transport.connection.response.reusable:
            pools.connections.give(transport, route)
        else:
            transport.drop()
        if not response.is_success:
            raise errors.status_error(
                endpoint, operation, status, response.headers, value, is_run=is_run
            )
        return cast(T, value)

    return with_current_key(attempt, endpoint, operation, deadline, may_repeat)


def log_response(endpoint: Endpoint, operation: Operation[Any], status: int) -> None:
    # Not the query, which can hold a session id or a token.
    where = endpoint.url, operation.path, operation.path_params or ""
    logger.debug("%s %s%s %r: %d", operation.method, *where, status)


def body_pieces(response: httpx.Response, decoder: BodyDecoder) -> Iterator[bytes]:
    stream: Any = response.stream
    for piece in stream:
        yield decoder.decode(piece)


def _read(response: httpx.Response, decoder: BodyDecoder) -> bytearray:
    body = bytearray()  # joining a list would hold a large answer twice
    stream: Any = response.stream
    for piece in stream:
        body += decoder.decode(piece)
    return body
