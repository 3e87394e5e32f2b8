"""One run of an agent: checked, and with its target chosen, but not started."""

from collections.abc import Iterable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, Literal, TypeAlias, TypedDict

import attrs

from astromesh_adk._agent.attachments import Attachment, ContentPart, content_parts
from astromesh_adk._agent.callbacks import Callbacks, callbacks_from
from astromesh_adk._agent.definition import Definition, has_own_tools
from astromesh_adk._agent.runtime import LocalRuntime
from astromesh_adk._agent.targets import Target, choose_target
from astromesh_adk._core.checks import check_timeout, require_text
from astromesh_adk._core.deadline import DEFAULT_TIMEOUT
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.ids import new_id
from astromesh_adk._core.results import PendingCall
from astromesh_adk.exceptions import ConfigurationError

Origin: TypeAlias = Literal["human", "agent"]
"""Who is speaking in a turn."""
Via: TypeAlias = Literal["auto", "websocket", "http"]
"""How a stream travels to a node."""

# "agent" inside a local tool or handler, so that a model's "ok" confirms nothing.
default_origin: ContextVar[Origin] = ContextVar("astromesh_adk.origin", default="human")


class RunOptions(TypedDict, total=False):
    """The keywords that every way of running an agent takes.

    Attributes:
        runtime: Run on this `LocalRuntime`, whatever is connected.
        timeout: Seconds for the whole call, 600 by default. None waits without end.
        origin: Who is speaking. Only a "human" turn can confirm a write or get proposals.
        connections: Credentials for a node's tools, by connection name, for this run only.
        attachments: Images and PDFs for the model to see, as paths, bytes or URLs.
        callbacks: What watches this run and those below it, besides the agent's own callbacks.
    """

    runtime: LocalRuntime | None
    timeout: float | None
    origin: Origin | None
    connections: Mapping[str, Mapping[str, Any]] | None
    attachments: Iterable[Attachment] | None
    callbacks: Callbacks | Sequence[Callbacks] | None


class StreamOptions(RunOptions, total=False):
    """The keywords that a stream takes, besides those of `RunOptions`.

    Attributes:
        via: How to reach a node. "auto", the default, takes the WebSocket unless that would lose
            something: `context`, `connections`, Python tools or the agent's chain. Over "http",
            the node's events come when the run has finished.
        tool_results: If True, the stream yields a `tool_result` event when each tool call ends.
        stream_steps: If False, the stream yields no `step` events.
    """

    via: Via
    tool_results: bool
    stream_steps: bool


@attrs.frozen
class Decision:
    """A person's answer to a pending call. `shown` is what they saw, if the caller knows that."""

    pending_id: str | None
    approved: bool
    shown: PendingCall | None = None


@attrs.frozen(kw_only=True, repr=False, eq=False)
class Call:
    """Everything that one run needs. `new_call` makes it, and `execute` runs it.

    Attributes:
        target: Where it runs, chosen when the call was made.
        context: A copy of the caller's mapping.
        via: How it travels to a node.
        connections: Credentials for the node's tools, for this run only.
        attachments: The content parts that follow the query.
        tool_results: Whether its stream has `tool_result` events.
        stream_steps: Whether its stream has `step` events.
        parent: The run whose sub-agent or team member this is.
        decision: The answer to a pending call, which this run carries out in place of a query.
        continues: The user's query, when `query` tells the agent the outcome of an approval.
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
    connections: dict[str, Any] | None
    attachments: tuple[ContentPart, ...]
    callbacks: tuple[Callbacks, ...]
    tool_results: bool
    stream_steps: bool
    parent: "Call | None"
    decision: Decision | None = None
    continues: str | None = None

    @property
    def content(self) -> str | list[ContentPart]:
        """The user's message: the query, or its parts if there are attachments."""
        if not self.attachments:
            return self.query
        text = [{"type": "text", "text": self.query}] if self.query else []
        return [*text, *self.attachments]


def new_call(
    agent: Definition,
    query: object,
    *,
    session_id: str | None = None,
    context: Mapping[str, Any] | None = None,
    output_type: type[Any] | None = None,
    target: Target | None = None,
    via: Via = "http",
    tool_results: bool = False,
    stream_steps: bool = True,
    parent: Call | None = None,
    options: RunOptions,
) -> Call:
    """Checks the arguments, and chooses the target unless one is given."""
    check_options(options, RunOptions, "session_id", "context", "output_type")
    origin = options.get("origin")
    if origin not in (None, "human", "agent"):
        raise ConfigurationError(f"origin must be 'human' or 'agent', not {origin!r}")
    if via not in ("auto", "websocket", "http"):
        raise ConfigurationError(f"via must be 'auto', 'websocket' or 'http', not {via!r}")
    if session_id == "":
        raise ConfigurationError("session_id is empty, which callers would share: pass None")
    if output_type := output_type or agent.output_type:
        from astromesh_adk._core.schemas import output_schema  # as msgspec is slow to load

        output_schema(output_type)  # refused now, not after a paid run
    target = target or choose_target(agent._bound, options.get("runtime"))
    context = _snapshot(context, "context", target, keep_types=has_own_tools(agent))
    connections = _snapshot(options.get("connections"), "connections", target)
    attachments = options.get("attachments")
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
        attachments=() if attachments is None else content_parts(attachments),
        callbacks=callbacks_from(options.get("callbacks")),
        tool_results=tool_results,
        stream_steps=stream_steps,
        parent=parent,
    )


def check_options(given: Mapping[str, object], kind: type, *parameters: str) -> None:
    """Refuses a keyword that `kind` lacks. `parameters` are the call's other names, for a hint."""
    if unknown := given.keys() - kind.__annotations__:
        from astromesh_adk._core.shapes import nearest

        hint = nearest(name := min(unknown), {*kind.__annotations__, *parameters} - unknown)
        raise ConfigurationError(f"This call has no option {name}. {hint}")


def _snapshot(
    given: Mapping[str, Any] | None, name: str, target: Target, keep_types: bool = False
) -> Mapping[str, Any] | None:
    """Returns a copy, because the caller may change its dict before the call starts."""
    if given is None:
        return None
    if not isinstance(given, Mapping):
        raise ConfigurationError(f"{name} must be a mapping, not {type(given).__name__}")
    if not isinstance(target, Endpoint):
        return dict(given)
    from astromesh_adk._core.json import EncodedMapping

    encoded = EncodedMapping(given, name)  # which refuses what cannot be sent
    if not keep_types:
        return encoded
    from astromesh_adk._core.typed_json import copied

    return dict(copied(given))
