"""Live agent streams from Django views."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from contextvars import Context, copy_context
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
from astromesh_adk._browser.sources import UserStream
from astromesh_adk._concurrency.database import open_connections
from astromesh_adk._core.extras import needs_extra
from astromesh_adk.agents import Agent

with needs_extra("django", "astromesh_adk.contrib.django"):
    from asgiref.sync import AsyncToSync, sync_to_async
    from django.core.handlers.asgi import ASGIRequest
    from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse


def sse_response(
    request: HttpRequest,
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
) -> HttpResponseBase:
    """Streams a run as server-sent events, from a sync or async view, under WSGI or ASGI.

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
    from astromesh_adk._browser import response_async, response_sync  # Django loads us at start-up

    mode = response_async if is_under_asgi(request) else response_sync
    if isinstance(of_a_stream := getattr(agent, "_context", None), Context):
        outlive_view(of_a_stream)
    variables = outlive_view(copy_context())
    body = variables.run(mode.response_body, request, agent, query, options, run_options)
    return event_response(body, options)


def event_response(body: Any, options: ResponseOptions) -> StreamingHttpResponse:
    if isinstance(body, AsyncGenerator):
        body = _without_a_database_connection(body)
    return StreamingHttpResponse(body, headers=options.headers)


async def _without_a_database_connection(
    body: AsyncGenerator[bytes, None],
) -> AsyncGenerator[bytes, None]:
    """Django keeps a view's connection until its response ends, so streams would use them all."""

    def release() -> None:
        for connection in open_connections():
            if not connection.in_atomic_block:  # as it is in a TestCase
                connection.close_if_unusable_or_obsolete()

    async with aclosing(body):
        await sync_to_async(release)()
        async for events in body:
            yield events


def is_under_asgi(request: HttpRequest) -> bool:
    """The server decides a body's mode: Django reads the other kind to its end before it sends."""
    return isinstance(getattr(request, "_request", request), ASGIRequest)  # REST framework wraps it


def outlive_view(variables: Context) -> Context:
    """Makes a run's context forget the middleware's thread, which ends when the view returns.

    Behind sync middleware, Django's async ORM would send its queries to that thread.
    """
    variables.run(setattr, AsyncToSync.executors, "current", None)
    return variables


def refused(refusal: Refusal) -> HttpResponse:
    return HttpResponse(refusal.reason, status=refusal.status, headers=refusal.headers)
