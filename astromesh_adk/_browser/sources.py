"""What a response is made from: an agent and a query, or a stream that the user made."""

from collections.abc import AsyncIterable, Iterable
from typing import Any, TypeAlias

from astromesh_adk._agent.call import Call
from astromesh_adk._browser.protocols.encoder import Tokens
from astromesh_adk._core.chunks import Chunk
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.results import StreamEvent
from astromesh_adk._teams.members import target_of
from astromesh_adk._teams.team import Team, answering_members
from astromesh_adk.exceptions import ConfigurationError

UserStream: TypeAlias = AsyncIterable[StreamEvent | Chunk] | Iterable[StreamEvent | Chunk]


def tokens_of(call: Call) -> Tokens:
    if not isinstance(team := call.agent, Team):
        on_node = isinstance(call.target, Endpoint)
        return Tokens(whole=True) if on_node else Tokens(live=(None,))
    if team.pattern == "parallel":
        return Tokens(interleaved=True)
    last = team.lead or team.members[-1]
    is_local = not (isinstance(last, Team) or isinstance(target_of(last, call.target), Endpoint))
    return Tokens(live=(last.name,) if is_local and last.name in answering_members(team) else ())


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
