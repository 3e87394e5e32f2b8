# Generated from response_async.py by scripts/make_sync.py. Do not edit.
"""The body of `sse_response`."""

from collections.abc import Generator
from typing import Any

from astromesh_adk._browser.host_threads import STREAM_METHOD, pump
from astromesh_adk._browser.options import ResponseOptions
from astromesh_adk._browser.protocols.encoder import Outline, Tokens
from astromesh_adk._browser.sources import check_stream, tokens_of
from astromesh_adk._browser.turn_sync import Turn
from astromesh_adk._concurrency.background_sync import BackgroundIterator, EventSink
from astromesh_adk._concurrency.tasks_threads import within
from astromesh_adk._core.checks import check_timeout
from astromesh_adk._core.deadline import DEFAULT_TIMEOUT, Deadline
from astromesh_adk._core.limits import DEFAULT_MAX_BYTES


def response_body(
    request: object,
    source: Any,
    query: str | None,
    options: ResponseOptions,
    run_options: dict[str, Any],
) -> Generator[bytes, None]:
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
    if not isinstance(stream, BackgroundIterator):
        stream = _in_background(stream, check_timeout(timeout))
    encoder = options.encoder(Outline(tokens=tokens, details=options.details))
    return Turn(request, stream, encoder, options).body()


def _in_background(source: Any, timeout: float | None) -> BackgroundIterator[Any]:
    sink: EventSink[Any] = EventSink(None, DEFAULT_MAX_BYTES)

    def produce() -> None:
        with within(Deadline(timeout, None)):
            pump(source, sink.emit)

    return BackgroundIterator(sink, produce)
