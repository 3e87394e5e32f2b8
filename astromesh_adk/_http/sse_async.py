"""Reads a response that is a stream of server-sent events."""

import codecs
from collections.abc import AsyncIterator, Callable
from typing import Any

from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._http import errors
from astromesh_adk._http.encoding import BodyDecoder
from astromesh_adk._http.lean_httpx import httpx
from astromesh_adk._http.transport_async import body_pieces, request
from astromesh_node_api.types import Operation


async def read_events(
    endpoint: Endpoint,
    operation: Operation[Any],
    deadline: Deadline,
    on_data: Callable[[str], None],
) -> None:
    """Sends the operation, and passes the data of each event to `on_data`."""

    async def read(response: httpx.Response, decoder: BodyDecoder) -> None:
        if not is_event_stream(response):
            content_type = response.headers.get("content-type")
            raise errors.reported_error(endpoint, "sent no event stream", content_type)
        await each_event(response, decoder, lambda _, data: on_data(data) if data else None)

    await request(endpoint, operation, deadline, read)


def is_event_stream(response: httpx.Response) -> bool:
    return str(response.headers.get("content-type")).lower().startswith("text/event-stream")


async def each_event(
    response: httpx.Response, decoder: BodyDecoder, on_event: Callable[[str, str], None]
) -> None:
    """Passes the type and the data of each event to `on_event`."""
    kind, data = b"", []
    async for lines in _whole_lines(body_pieces(response, decoder)):
        for line in lines:
            if line.startswith(b"data:"):
                data.append(line[5:].removeprefix(b" "))
            elif not line:
                if kind or data:
                    decoder.received = 0  # the limit is for each event
                    text = b"\n".join(data).decode(errors="replace")
                    on_event(kind.decode(errors="replace") if kind else "message", text)
                    kind, data = b"", []
            elif line.startswith(b"event:"):
                kind = line[6:].removeprefix(b" ")
            elif line.startswith((b"error:", b"{")):
                # Not in the standard, but how llama.cpp and some gateways report a failure.
                kind = b"error"
                data.append(line.removeprefix(b"error:").removeprefix(b" "))


async def _whole_lines(pieces: AsyncIterator[bytes]) -> AsyncIterator[list[bytes]]:
    """Yields the lines that each piece completes, without a BOM before the first."""
    unfinished, bom = bytearray(), codecs.BOM_UTF8
    async for piece in pieces:
        # A CR at the very end may be half of a CRLF.
        end = max(piece.rfind(b"\n"), piece.rfind(b"\r", 0, -1)) + 1
        if end:
            yield (bytes(unfinished) + piece[:end]).removeprefix(bom).splitlines()
            unfinished, bom = bytearray(), b""
        unfinished += piece[end:]
    yield bytes(unfinished).removeprefix(bom).splitlines()
