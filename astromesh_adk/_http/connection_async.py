"""One HTTP connection, under httpx's transport and httpcore's pool.

respx and OpenTelemetry hook in at those two. httpcore's own connection, with h11, would about
double the cost of a call, and cannot hand its stream over to a WebSocket.
"""

from collections.abc import AsyncIterator
from typing import Any

import httpcore

from astromesh_adk._http.dial_async import dial
from astromesh_adk._http.http11 import ResponseParser, request_head
from astromesh_adk._http.lean_httpx import httpx
from astromesh_adk._http.pool import has_gone_stale
from astromesh_adk._http.route import Route
from astromesh_adk._http.tls_async import Stream


class Connection:
    """Serves one request at a time. It connects at its first."""

    def __init__(self, route: Route) -> None:
        self.route = route
        self.network_stream: Stream | None = None
        self.response = ResponseParser()

    async def handle_async_request(self, request: httpcore.Request) -> httpcore.Response:
        route, response = self.route, self.response
        if route.proxy and route.forwarded:
            target, headers = bytes(request.url), [*request.headers, *route.proxy.headers]
        else:
            target, headers = request.url.target, request.headers
        content: Any = request.stream
        parts = [request_head(request.method, target, headers)]
        parts += [part async for part in content]
        response.expect(request.method)
        stream = self.network_stream = self.network_stream or await dial(route)
        stream.write(b"".join(parts))
        while not response.status:
            response.feed(await stream.read())
        answer = httpcore.Response(response.status, content=self)
        answer.headers = response.headers  # as an argument, each would be checked once more
        return answer

    async def __aiter__(self) -> AsyncIterator[bytes]:
        """Yields the body of the current response."""
        response = self.response
        while self.network_stream:
            if response.body:
                data = b"".join(response.body)
                response.body.clear()
                yield data
            if response.complete:
                break
            response.feed(await self.network_stream.read())


class _NoQueue:
    """Stands in for a pool's list of requests and its lock, and assigns the connection at once.

    The pool has one user at a time. A lock could be left held by a signal handler's exception.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def append(self, request: Any) -> None:
        request.connection = self._connection

    def _do_nothing(self, *args: object) -> None:
        pass

    remove = __enter__ = __exit__ = _do_nothing


class _SingleConnectionPool(httpcore.AsyncConnectionPool):
    """Keeps no record of a request, so a response needs no closing. `Pool` does the pooling."""

    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self._requests = self._optional_thread_lock = _NoQueue(connection)  # type: ignore[assignment]

    def _assign_requests_to_connections(self) -> list[Any]:
        return []

    async def _close_connections(self, closing: Any) -> None:
        """There are never any, and the parent would set up a cancel scope to find that out."""

    __repr__ = object.__repr__


class SingleConnectionTransport(httpx.AsyncHTTPTransport):
    def __init__(self, route: Route) -> None:
        # In place of the parent's set-up, which has no argument for a pool.
        self.connection = Connection(route)
        self._pool = _SingleConnectionPool(self.connection)

    def is_stale(self) -> bool:
        return not self.connection.network_stream or has_gone_stale(self.connection.network_stream)

    def drop(self) -> None:
        self.connection.response.body.clear()  # the parser is in a cycle, so it is freed late
        if self.connection.network_stream:
            self.connection.network_stream.drop()

    hang_up = drop
