"""One run of an agent: checked, and with its target chosen, but not started."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any, Literal, TypeAlias, TypedDict

import attrs

from astromesh_adk._values.checks import check_timeout, require_text
from astromesh_adk._values.chunks import new_id
from astromesh_adk._values.connection import Connection
from astromesh_adk._values.deadline import DEFAULT_TIMEOUT
from astromesh_adk._values.definition import Definition
from astromesh_adk._values.runtime import LocalRuntime
from astromesh_adk._values.targets import Target, choose_target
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


@attrs.define(kw_only=True, repr=False, eq=False)
class Call:
    agent: Definition
    target: Target
    query: str
    session_id: str
    context: Mapping[str, Any] | None
    origin: Origin
    timeout: float | None
    output_type: type[Any] | None
    via: Via = "http"
    connections: dict[str, Any] | None = None


def new_call(
    agent: Definition,
    query: object,
    session_id: str | None,
    context: Mapping[str, Any] | None,
    output_type: type[Any] | None,
    target: Target | None = None,
    /,
    *,
    runtime: LocalRuntime | None = None,
    timeout: float | None = DEFAULT_TIMEOUT,
    origin: Origin | None = None,
    **unknown: object,
) -> Call:
    if unknown:
        raise ConfigurationError(f"this call has no option {', '.join(unknown)}")
    if origin not in (None, "human", "agent"):
        raise ConfigurationError(f"origin must be 'human' or 'agent', not {origin!r}")
    if session_id == "":
        raise ConfigurationError("session_id is empty, which callers would share: pass None")
    if output_type := output_type or agent.output_type:
        from astromesh_adk._values.schemas import output_schema  # as msgspec is slow to load

        output_schema(output_type)  # refused now, not after a paid run
    target = target or choose_target(agent._bound, runtime)
    return Call(
        agent=agent,
        target=target,
        query=require_text(query, "query"),
        session_id=new_id() if session_id is None else require_text(session_id, "session_id"),
        context=None if context is None else _snapshot(context, target),
        origin=origin or default_origin.get(),
        timeout=check_timeout(timeout),
        output_type=output_type,
    )


def _snapshot(context: Mapping[str, Any], target: Target) -> dict[str, Any]:
    """A copy, because the caller may change its dict before the call starts."""
    if not isinstance(context, Mapping):
        raise ConfigurationError(f"context must be a mapping, not {type(context).__name__}")
    if isinstance(target, Connection):
        from astromesh_adk._values.json import snapshot

        return snapshot(context, "context")
    return dict(context)
