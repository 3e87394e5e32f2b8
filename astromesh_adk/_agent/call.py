"""One run of an agent: checked, and with its target chosen, but not started."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any, Literal, TypeAlias, TypedDict

import attrs

from astromesh_adk._agent.definition import Definition
from astromesh_adk._agent.runtime import LocalRuntime
from astromesh_adk._agent.targets import Target, choose_target
from astromesh_adk._core.checks import check_timeout, require_text, warn
from astromesh_adk._core.chunks import new_id
from astromesh_adk._core.deadline import DEFAULT_TIMEOUT
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk.exceptions import ConfigurationError

Origin: TypeAlias = Literal["human", "agent"]
Via: TypeAlias = Literal["websocket", "http"]

# "agent" inside a local tool or handler, so that a model's "ok" confirms nothing.
default_origin: ContextVar[Origin] = ContextVar("astromesh_adk.origin", default="human")


class RunOptions(TypedDict, total=False):
    """The keywords that every way of running an agent takes.

    Attributes:
        runtime: Run on this `LocalRuntime`, whatever is connected.
        timeout: Seconds for the whole call, 600 by default. None waits without end.
        origin: Who is speaking. Only a "human" turn can confirm a write or get proposals.
    """

    runtime: LocalRuntime | None
    timeout: float | None
    origin: Origin | None


@attrs.frozen(kw_only=True, repr=False, eq=False)
class Call:
    """Everything that one run needs. `new_call` makes it, and `execute` runs it.

    Attributes:
        target: Where it runs, chosen when the call was made.
        context: A copy of the caller's mapping.
        via: How it travels to a node.
        connections: Credentials for the node's tools, for this run only.
    """

    agent: Definition
    target: Target
    query: str
    session_id: str
    context: Mapping[str, Any] | None
    origin: Origin
    timeout: float | None
    output_type: type[Any] | None
    via: Via
    connections: Mapping[str, Any] | None


def new_call(
    agent: Definition,
    query: object,
    *,
    session_id: str | None = None,
    context: Mapping[str, Any] | None = None,
    output_type: type[Any] | None = None,
    target: Target | None = None,
    via: Via = "http",
    connections: Mapping[str, Any] | None = None,
    options: RunOptions,
) -> Call:
    """Checks the arguments, and chooses the target unless one is given."""
    if unknown := options.keys() - RunOptions.__annotations__:
        raise ConfigurationError(f"this call has no option {', '.join(sorted(unknown))}")
    origin = options.get("origin")
    if origin not in (None, "human", "agent"):
        raise ConfigurationError(f"origin must be 'human' or 'agent', not {origin!r}")
    if via not in ("websocket", "http"):
        raise ConfigurationError(f"via must be 'websocket' or 'http', not {via!r}")
    if session_id == "":
        raise ConfigurationError("session_id is empty, which callers would share: pass None")
    if output_type := output_type or agent.output_type:
        from astromesh_adk._core.schemas import output_schema  # as msgspec is slow to load

        output_schema(output_type)  # refused now, not after a paid run
    target = target or choose_target(agent._bound, options.get("runtime"))
    context = None if context is None else _snapshot(context, target)
    if context and via == "websocket" and isinstance(target, Endpoint):
        warn('context is not sent on a WebSocket stream; pass via="http" to send it')
    return Call(
        agent=agent,
        target=target,
        query=require_text(query, "query"),
        session_id=new_id() if session_id is None else require_text(session_id, "session_id"),
        context=context,
        origin=origin or default_origin.get(),
        timeout=check_timeout(options.get("timeout", DEFAULT_TIMEOUT)),
        output_type=output_type,
        via=via,
        connections=None if connections is None else dict(connections),
    )


def _snapshot(context: Mapping[str, Any], target: Target) -> dict[str, Any]:
    """Returns a copy, because the caller may change its dict before the call starts."""
    if not isinstance(context, Mapping):
        raise ConfigurationError(f"context must be a mapping, not {type(context).__name__}")
    if isinstance(target, Endpoint):
        from astromesh_adk._core.json import snapshot

        return snapshot(context, "context")
    return dict(context)
