"""Live agent streams from Django views."""

from typing import Any

from astromesh_adk._browser.events import DEFAULT_HEARTBEAT, SSE_HEADERS, should_run
from astromesh_adk._core.extras import needs_extra
from astromesh_adk.agents import Agent

with needs_extra("django", "astromesh_adk.contrib.django"):
    from django.core.handlers.asgi import ASGIRequest
    from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse


def sse_response(
    request: HttpRequest,
    agent: Agent[Any],
    query: str,
    *,
    heartbeat: float | None = DEFAULT_HEARTBEAT,
    **run_options: Any,
) -> HttpResponseBase:
    """Streams a run as `sse_events` does, from a sync or async view, under WSGI or ASGI.

    The stream is closed when the browser leaves. An `EventSource` reconnect gets a 204, so the
    agent does not run twice.

    Args:
        heartbeat: The seconds of silence after which a comment is sent.
        run_options: As on `Agent.stream`.

    Raises:
        ConfigurationError: An argument is not valid. A later failure is an `error` event.
    """
    if not should_run(request.method, request.headers, heartbeat):
        return HttpResponse(status=204)
    # The server decides, not the view: Django reads the other kind of iterator to its end first.
    body: Any
    if isinstance(getattr(request, "_request", request), ASGIRequest):  # REST framework wraps it
        from astromesh_adk._browser.body_async import sse_body as async_body

        body = async_body(agent.stream(query, **run_options), heartbeat)
    else:
        from astromesh_adk._browser.body_sync import sse_body as blocking_body

        body = blocking_body(agent.stream_sync(query, **run_options), heartbeat)
    return StreamingHttpResponse(body, content_type="text/event-stream", headers=SSE_HEADERS)
