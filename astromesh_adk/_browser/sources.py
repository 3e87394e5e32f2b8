"""What a response is made from: an agent and a query, or a stream that the user made."""

from collections.abc import AsyncIterable, Iterable
from typing import Any, TypeAlias

from astromesh_adk._agent.call import Call
from astromesh_adk._browser.protocols.encoder import Tokens
from astromesh_adk._core.chunks import Chunk
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.results import StreamEvent
from astromesh_adk.exceptions import ConfigurationError

UserStream: TypeAlias = AsyncIterable[StreamEvent | Chunk] | Iterable[StreamEvent | Chunk]


def tokens_of(call: Call) -> Tokens:
    return "replies" if isinstance(call.target, Endpoint) else "answer"


def check_stream(stream: object, query: str | None, run_options: dict[str, Any]) -> Any:
    if isinstance(stream, str | bytes) or not isinstance(stream, AsyncIterable | Iterable):
        raise ConfigurationError(
            f"sse_response takes an agent or a stream, not {type(stream).__name__}"
        )
    # An agent's stream has its timeout already.
    unused = set(run_options) - (set() if hasattr(stream, "_call") else {"timeout"})
    if query is not None:
        unused.add("query")
    if unused:
        raise ConfigurationError(
            f"sse_response got a stream, so it cannot use {', '.join(sorted(unused))}: "
            "pass that where you make the stream"
        )
    return stream
