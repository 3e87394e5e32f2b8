"""Live agent streams from Starlette and FastAPI."""

from typing import Any

from astromesh_adk._browser.body_async import sse_body
from astromesh_adk._browser.events import DEFAULT_HEARTBEAT, SSE_HEADERS, should_run
from astromesh_adk._core.extras import needs_extra
from astromesh_adk.agents import Agent

with needs_extra("asgi", "astromesh_adk.contrib.asgi"):
    from sse_starlette import EventSourceResponse
    from starlette.background import BackgroundTask
    from starlette.requests import Request
    from starlette.responses import Response


def sse_response(
    request: Request,
    agent: Agent[Any],
    query: str,
    *,
    heartbeat: float | None = DEFAULT_HEARTBEAT,
    **run_options: Any,
) -> Response:
    """Streams a run as `sse_events` does.

    The stream is closed when the browser leaves. An `EventSource` reconnect gets a 204, so the
    agent does not run twice.

    Args:
        heartbeat: The seconds of silence after which a comment is sent.
        run_options: As on `Agent.stream`.

    Raises:
        ConfigurationError: An argument is not valid. A later failure is an `error` event.
    """
    if not should_run(request.method, request.headers, heartbeat):
        return Response(status_code=204)
    stream = agent.stream(query, **run_options)
    return EventSourceResponse(
        sse_body(stream, None),
        headers=SSE_HEADERS,
        ping=heartbeat or 10**6,
        sep="\n",
        background=BackgroundTask(stream.aclose),
    )
