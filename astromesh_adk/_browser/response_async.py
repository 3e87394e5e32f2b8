"""The body of `sse_response`."""

from collections.abc import AsyncGenerator
from typing import Any

from astromesh_adk._browser.host_asyncio import STREAM_METHOD, pump
from astromesh_adk._browser.options import ResponseOptions
from astromesh_adk._browser.protocols.encoder import Outline, Tokens
from astromesh_adk._browser.sources import check_stream, tokens_of
from astromesh_adk._browser.turn_async import AsyncTurn
from astromesh_adk._concurrency.background_async import AsyncBackgroundIterator, EventSink
from astromesh_adk._concurrency.tasks_asyncio import within
from astromesh_adk._core.checks import check_timeout
from astromesh_adk._core.deadline import DEFAULT_TIMEOUT, Deadline
from astromesh_adk._core.limits import DEFAULT_MAX_BYTES


def response_body(
    request: object,
    source: Any,
    query: str | None,
    options: ResponseOptions,
    run_options: dict[str, Any],
) -> AsyncGenerator[bytes, None]:
    """Returns the events of an agent's run, or of a stream of either mode."""
    if hasattr(source, STREAM_METHOD):
        defaults = {"tool_results": options.protocol != "chunks"}
        stream = getattr(source, STREAM_METHOD)(query, **defaults | run_options)
    else:
        stream = check_stream(source, query, run_options)
    tokens = Tokens()
    timeout = run_options.get("timeout", DEFAULT_TIMEOUT)
    if call := getattr(stream, "_call", None):
        tokens, timeout = tokens_of(call), None  # the run has its own
    if not isinstance(stream, AsyncBackgroundIterator):
        stream = _in_background(stream, check_timeout(timeout))
    encoder = options.encoder(Outline(tokens=tokens, details=options.details))
    return AsyncTurn(request, stream, encoder, options).body()


def _in_background(source: Any, timeout: float | None) -> AsyncBackgroundIterator[Any]:
    sink: EventSink[Any] = EventSink(None, DEFAULT_MAX_BYTES)

    async def produce() -> None:
        async with within(Deadline(timeout, None)):
            await pump(source, sink.emit)

    return AsyncBackgroundIterator(sink, produce)
