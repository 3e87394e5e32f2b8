"""Sends one message on a WebSocket, reads the replies, and keeps the socket for the next."""

import contextlib
import time
from collections.abc import AsyncIterator, Callable
from typing import Any, TypeVar

import httpcore

from astromesh_adk._concurrency.tasks_asyncio import Worker, within
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._http import errors
from astromesh_adk._http.connection_async import SingleConnectionTransport
from astromesh_adk._http.dial_async import NETWORK_ERRORS, connect_in_time, dial
from astromesh_adk._http.encoding import request_target, session_header
from astromesh_adk._http.frames import CLOSE, PING, PONG, FrameTooLarge
from astromesh_adk._http.keys_async import with_current_key
from astromesh_adk._http.pool import Pools, has_gone_stale
from astromesh_adk._http.route import Route, route_to
from astromesh_adk._http.tcp_asyncio import current_pools
from astromesh_adk._http.tls_async import Stream
from astromesh_adk._http.transport_async import log_response
from astromesh_adk._http.websocket_asyncio import WebSocket
from astromesh_adk.exceptions import RemoteTimeoutError
from astromesh_node_api.types import Operation

T = TypeVar("T")

# If a handshake takes longer than this, each round trip is worth saving.
DISTANT_SECONDS = 0.02
PROBE_SECONDS = 0.25
# A gateway checks the key at the handshake only, so a socket is not kept for ever.
MAX_AGE_SECONDS = 300.0
_SERVICE_RESTART = 1012


class _NotStarted(Exception):
    """The node was shutting down when the message reached it."""


class SessionSocket:
    """A WebSocket that serves the turns of one session, one at a time."""

    def __init__(self, stream: Stream, endpoint: Endpoint, url: str) -> None:
        self._stream = stream
        self._endpoint = endpoint  # while this lives, a rotating key's value stays masked
        self._socket = WebSocket(stream, url, endpoint.max_bytes)
        self._opened = time.monotonic()
        self.purpose = _purpose(endpoint, url)
        self.is_new = True
        self.is_distant = self.wants_spare = False
        self.drop = stream.drop

    async def handshake(self, operation: Operation[Any]) -> float:
        """Returns the seconds that it took."""
        endpoint = self._endpoint
        try:
            headers = *endpoint.headers, *session_header(operation).items()
            refusal = await connect_in_time(lambda: self._socket.handshake(headers))
            log_response(endpoint, operation, refusal.status if refusal else 101)
            if refusal:
                answer = refusal.status, refusal.headers, refusal.body
                raise errors.status_error(endpoint, operation, *answer, is_run=True, is_socket=True)
        except BaseException:
            self.drop()
            raise
        return time.monotonic() - self._opened

    async def is_alive(self) -> bool:
        """Checks a socket that has been idle, and closes it if it is not fit for a run.

        A message that meets a dead socket cannot be sent again: it may have arrived. So a near
        node is pinged first. For a distant one, as for HTTP, it is enough that no close has come.
        """
        self.is_new = alive = False
        limit = Deadline(PROBE_SECONDS, None)
        try:
            async with within(limit):
                alive = time.monotonic() - self._opened < MAX_AGE_SECONDS and await self._probe()
        except (*NETWORK_ERRORS, FrameTooLarge):
            pass
        except RemoteTimeoutError:
            if limit.left() > 0:
                raise  # it was the call's own deadline
        finally:
            if not alive:
                self.hang_up()
        return alive

    async def _probe(self) -> bool:
        if needs_pong := not self.is_distant:
            self._socket.ping()
        while needs_pong or self._socket.has_input():
            opcode, _, _ = await self._socket.receive()
            if opcode not in (PING, PONG):
                return False
            needs_pong = needs_pong and opcode != PONG
        return True

    async def ask(self, message: bytes, on_frame: Callable[[bytes, bool], T | None]) -> T:
        self._socket.send(message)
        receive, answered = self._socket.receive, False
        while True:
            opcode, data, final = await receive()
            if opcode < CLOSE:
                answered = True
                if value := on_frame(data, final):
                    return value
            elif opcode == CLOSE:
                code = int.from_bytes(data[:2])
                # The node sends a frame before it starts a run, and frames arrive in order.
                if code == _SERVICE_RESTART and not (answered or self.is_new):
                    raise _NotStarted
                raise httpcore.ReadError(f"closed before the run ended ({code})")

    def hang_up(self) -> None:
        self._socket.say_goodbye()
        self._stream.hang_up()


async def exchange(
    endpoint: Endpoint,
    operation: Operation[Any],
    deadline: Deadline,
    message: bytes,
    on_frame: Callable[[bytes, bool], T | None],
) -> T:
    """Sends `message`, then passes each frame to `on_frame` until that returns a value.

    That value has to mean that the node has finished, because the socket is then used again.
    """
    url = "ws" + endpoint.url.removeprefix("http") + request_target(operation)
    route, pools = route_to(endpoint).tunnelled(), await current_pools()

    async def get_socket(keyed: Endpoint) -> SessionSocket:
        kept: SessionSocket | None = pools.sockets.take(route, _purpose(keyed, url))
        if kept and await kept.is_alive():
            return kept
        if stream := _warm_stream(pools, route):
            with contextlib.suppress(httpcore.ConnectError):  # it died while it was idle
                return await open_on(stream, keyed)
        try:
            return await open_on(await dial(route), keyed)
        except httpcore.ConnectError as error:
            raise errors.unreachable(endpoint, error) from None

    async def open_on(stream: Stream, keyed: Endpoint) -> SessionSocket:
        socket = SessionSocket(stream, keyed, url)
        handshakes = pools.note_handshake(route, await socket.handshake(operation))
        socket.is_distant = handshakes.quickest > DISTANT_SECONDS
        socket.wants_spare = socket.is_distant and handshakes.are_frequent
        return socket

    while True:
        socket = await with_current_key(get_socket, endpoint, operation, deadline)
        try:
            if socket.is_new and socket.wants_spare:
                async with _dialling_spare(pools, route):
                    result = await socket.ask(message, on_frame)
            else:
                result = await socket.ask(message, on_frame)
        except BaseException as error:
            socket.drop()
            if isinstance(error, NETWORK_ERRORS):
                raise errors.lost(endpoint, error) from None
            if isinstance(error, FrameTooLarge):
                raise errors.frame_too_large(endpoint) from None
            if not isinstance(error, _NotStarted):
                raise
        else:
            pools.sockets.give(socket, route, socket.purpose)
            return result


def _purpose(endpoint: Endpoint, url: str) -> tuple[object, ...]:
    """All that a handshake fixes. The URL names the agent and the session."""
    return url, endpoint.headers, endpoint.max_bytes


def _warm_stream(pools: Pools, route: Route) -> Stream | None:
    if spare := _take_spare(pools, route):
        return spare
    transport: SingleConnectionTransport | None = pools.take_connection(route)
    return transport.connection.network_stream if transport else None


def _take_spare(pools: Pools, route: Route) -> Stream | None:
    spare: Stream | None = pools.spares.take(route)
    if spare and has_gone_stale(spare):
        spare.drop()
        return None
    return spare


@contextlib.asynccontextmanager
async def _dialling_spare(pools: Pools, route: Route) -> AsyncIterator[None]:
    """Dials for the next stream while the block runs. No task or thread outlives the block."""

    async def dial_spare() -> None:
        with contextlib.suppress(httpcore.ConnectError):  # the next stream will report it
            pools.spares.give(_take_spare(pools, route) or await dial(route), route)
        pools.dialling.discard(route)

    if route in pools.dialling:
        yield
        return
    pools.dialling.add(route)
    worker = Worker(dial_spare)
    try:
        yield
    finally:
        pools.dialling.discard(route)
        worker.cancel()
        await worker.join(PROBE_SECONDS)
