"""Reads a response that is a stream of server-sent events."""

from collections.abc import Callable
from typing import Any

import httpx
import httpx_sse

from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._http import errors
from astromesh_adk._http.encoding import BodyDecoder
from astromesh_adk._http.transport_async import body_pieces, request
from astromesh_node_api.types import Operation


async def read_events(
    endpoint: Endpoint,
    operation: Operation[Any],
    deadline: Deadline,
    on_data: Callable[[str], None],
) -> None:
    async def read(response: httpx.Response, decoder: BodyDecoder) -> None:
        content_type = response.headers.get("content-type", "")
        if not content_type.startswith("text/event-stream"):
            raise errors.reported_error(endpoint, "sent no event stream", content_type or None)
        # httpx-sse reads from a response; this one has our size limit on the way in.
        limited = httpx.Response(
            200,
            headers={"content-type": "text/event-stream"},
            content=body_pieces(response, decoder),
        )
        async for event in httpx_sse.EventSource(limited).aiter_sse():
            decoder.received = 0  # the limit is for each event
            if event.data:
                on_data(event.data)

    await request(endpoint, operation, deadline, read)
