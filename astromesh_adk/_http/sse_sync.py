# Generated from sse_async.py by scripts/make_sync.py. Do not edit.
"""Reads a response that is a stream of server-sent events."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import httpx_sse

from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._http import errors
from astromesh_adk._http.encoding import BodyDecoder
from astromesh_adk._http.lean_httpx import httpx
from astromesh_adk._http.transport_sync import body_pieces, request
from astromesh_node_api.types import Operation

# llama.cpp reports a failure in an `error` field, and some gateways as a line of bare JSON.
_ERROR_LINE = re.compile(rb"\n(?:error:|(?=\{))")


def read_events(
    endpoint: Endpoint,
    operation: Operation[Any],
    deadline: Deadline,
    on_data: Callable[[str], None],
) -> None:
    """Sends the operation, and passes the data of each event to `on_data`."""

    def read(response: httpx.Response, decoder: BodyDecoder) -> None:
        if not is_event_stream(response):
            content_type = response.headers.get("content-type")
            raise errors.reported_error(endpoint, "sent no event stream", content_type)
        each_event(response, decoder, lambda _, data: on_data(data) if data else None)

    request(endpoint, operation, deadline, read)


def is_event_stream(response: httpx.Response) -> bool:
    return str(response.headers.get("content-type")).lower().startswith("text/event-stream")


def each_event(
    response: httpx.Response, decoder: BodyDecoder, on_event: Callable[[str, str], None]
) -> None:
    """Passes the type and the data of each event to `on_event`."""
    # httpx-sse reads from a response. This one has our size limit on the way in, and drops a BOM.
    limited = httpx.Response(
        200,
        headers={"content-type": "text/event-stream"},
        content=_with_errors_as_events(body_pieces(response, decoder)),
        default_encoding="utf-8-sig",
    )
    for event in httpx_sse.EventSource(limited).iter_sse():
        decoder.received = 0  # the limit is for each event
        on_event(event.event, event.data)


def _with_errors_as_events(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """A parser of server-sent events skips the lines that it does not know, errors included."""
    line = bytearray(b"\n")
    for piece in pieces:
        ended = piece.rfind(b"\n") + 1
        if ended:
            line += piece[:ended]
            yield _ERROR_LINE.sub(b"\nevent: error\ndata:", line)[1:]
            del line[1:]
        line += piece[ended:]
    yield bytes(line[1:])
