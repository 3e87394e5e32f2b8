"""Live agent streams from Starlette and FastAPI."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator
from typing import Any

from astromesh_adk._browser.admission import Refusal, check_request
from astromesh_adk._browser.options import (
    DEFAULT_HEARTBEAT,
    OnDisconnect,
    OnError,
    OnResult,
    Protocol,
    ResponseOptions,
)
from astromesh_adk._browser.response_async import response_body
from astromesh_adk._browser.sources import UserStream
from astromesh_adk._core.extras import needs_extra
from astromesh_adk.agents import Agent

with needs_extra("asgi", "astromesh_adk.contrib.asgi"):
    from starlette.requests import Request
    from starlette.responses import Response, StreamingResponse
    from starlette.types import Receive, Scope, Send


def sse_response(
    request: Request,
    agent: Agent[Any] | UserStream,
    query: str | None = None,
    *,
    protocol: Protocol = "chunks",
    on_result: OnResult | None = None,
    on_error: OnError | None = None,
    on_disconnect: OnDisconnect = "finish",
    details: bool = False,
    heartbeat: float | None = DEFAULT_HEARTBEAT,
    **run_options: Any,
) -> Response:
    """Streams a run as server-sent events.

    An `EventSource` reconnect gets a 204, so the agent does not run twice.

    Args:
        agent: An agent or a team to ask `query`, or a stream of events or chunks that you made.
        protocol: "chunks" is the format of `sse_events`. "vercel" is for the AI SDK's `useChat`,
            and "ag-ui" for AG-UI clients.
        on_result: Called with the request and the result, before the last event is sent.
        on_error: Called with the request and the exception instead, if the run fails or is stopped.
        on_disconnect: Whether the run goes on to its end when the browser leaves.
        details: Also show the browser tools' arguments and output, and the run's cost.
        heartbeat: The seconds of silence after which a comment is sent.
        **run_options: As on `Agent.stream`.

    Raises:
        ConfigurationError: An argument is not valid. A later failure is an error event.
    """
    options = ResponseOptions(protocol, on_result, on_error, on_disconnect, details, heartbeat)
    try:
        check_request(request.method, request.headers)
    except Refusal as refusal:
        return refused(refusal)
    return EventResponse(response_body(request, agent, query, options, run_options), options)


def refused(refusal: Refusal) -> Response:
    return Response(refusal.reason, refusal.status, refusal.headers)


class EventResponse(StreamingResponse):
    """Unlike its base, it notices a disconnect at once, and lets the body take its time to end."""

    def __init__(self, body: AsyncGenerator[bytes, None], options: ResponseOptions) -> None:
        super().__init__(body, headers=options.headers)
        self._body = body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        sending = asyncio.create_task(self._send(send))
        listening = asyncio.create_task(self.listen_for_disconnect(receive))
        try:
            await asyncio.wait([sending, listening], return_when=asyncio.FIRST_COMPLETED)
        finally:
            listening.cancel()
            sending.cancel()
        await asyncio.wait([sending])
        if not sending.cancelled():
            sending.result()
        if self.background:
            await self.background()

    async def _send(self, send: Send) -> None:
        async with contextlib.aclosing(self._body):
            with contextlib.suppress(OSError):  # how some servers say that the browser left
                await self.stream_response(send)
