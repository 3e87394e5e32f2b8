# Generated from calling_async.py by scripts/make_sync.py. Do not edit.
"""Calls a Python tool outside a local run: for a node, or once a person has approved it."""

import contextlib
from collections.abc import Callable
from typing import Any

import msgspec

from astromesh_adk._agent.call import default_origin
from astromesh_adk._agent.definition import Definition, hook_of, python_tools
from astromesh_adk._app_tools import board_sync as board
from astromesh_adk._app_tools.admission import (
    MAX_BODY_BYTES,
    NOT_AUTHORIZED,
    TOO_LARGE,
    Admitted,
    Reply,
    refusal,
)
from astromesh_adk._app_tools.names import ANSWERED, NO_CONTEXT
from astromesh_adk._concurrency.tasks_threads import within
from astromesh_adk._concurrency.thread_call import ThreadCall
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.ids import new_id
from astromesh_adk._core.json import DECODE_ERRORS
from astromesh_adk._core.results import step_event, tool_result_event
from astromesh_adk._core.typed_json import unpack
from astromesh_adk._guardrails.filters import shown_result
from astromesh_adk._observer.tracing import tool_span
from astromesh_adk._tools.context import RunContext
from astromesh_adk._tools.invoke_sync import calling_tools, invoke
from astromesh_adk._tools.outcomes import Outcome
from astromesh_adk._tools.tool import Tool
from astromesh_adk.exceptions import ConfigurationError, RemoteTimeoutError


class _QueryNotFound(ConfigurationError):
    pass


class _ContextWithoutQuery(RunContext):
    """Raises when `query` is read, because an empty one would pass for the real one."""

    __slots__ = ()

    @property
    def query(self) -> str:
        raise _QueryNotFound(
            "ctx.query was too long to travel with this call. Set ASTROMESH_STORE to a store that "
            "all workers share."
        )

    def __repr__(self) -> str:
        return f"RunContext(session_id={self.session_id!r})"


def answer(admitted: Admitted, body: bytes) -> Reply:
    """Calls the tool. Its failure is an answer too, since a node cuts an error's body short."""
    if len(body) > MAX_BODY_BYTES:
        return TOO_LARGE
    agent, tool, claims = admitted.agent, admitted.tool, admitted.claims
    revoked, query = board.look_up(claims)
    if revoked:
        return NOT_AUTHORIZED
    try:
        context = unpack(claims.context)
    except ConfigurationError as error:
        return refusal(NO_CONTEXT, str(error))
    arguments, call_id = body.strip() or b"{}", f"call_{new_id()}"
    if claims.live:
        board.report(claims, step_event(tool.name, _parsed(arguments), call_id))
    ctx = RunContext(query or "", claims.session, context, claims.origin, agent.name)
    try:
        with within(Deadline(claims.seconds_left(), None)):
            outcome = call_tool(
                agent, tool, arguments, ctx, trace=claims.trace, has_query=query is not None
            )
    except RemoteTimeoutError:
        return refusal(504, "The run's deadline passed while the tool was running.")
    if isinstance(outcome.error, _QueryNotFound):
        return refusal(NO_CONTEXT, str(outcome.error))
    text = outcome.for_model
    if claims.live:
        shown = shown_result(agent.guardrails, text)
        board.report(claims, tool_result_event(tool.name, call_id, outcome.ok, shown))
    # A node parses the reply and writes it out again, which would turn the text "1.10" into 1.1.
    # Only an object or a list goes as it is, to spare the model a second layer of quotes.
    is_structured = not isinstance(outcome.value, str) and isinstance(_parsed(text), dict | list)
    return Reply(ANSWERED, text.encode() if is_structured else msgspec.json.encode(text))


def call_tool(
    agent: Definition,
    tool: Tool[..., Any],
    arguments: Any,
    ctx: RunContext,
    *,
    approved: bool = False,
    has_query: bool = True,
    trace: dict[str, str] | None = None,
    hand_over: Callable[[ThreadCall], None] | None = None,
) -> Outcome:
    origin = default_origin.set("agent")  # so that no run which the tool starts speaks for a person
    outcome, hook = None, hook_of(agent, "on_tool_call")
    try:
        with calling_tools(ctx, python_tools(agent), hook) as ctx, tool_span(tool.name, trace):
            if not has_query:
                object.__setattr__(ctx, "__class__", _ContextWithoutQuery)
            outcome = invoke(
                tool,
                arguments,
                ctx,
                max_result_tokens=agent.max_tool_result_tokens,
                on_tool_call=hook,
                approved=approved,
                hand_over=hand_over,
            )
            outcome.unwrap()  # for the span to see
    except Exception:
        if outcome is None:
            raise
    finally:
        default_origin.reset(origin)
    return outcome


def _parsed(text: str | bytes) -> Any:
    with contextlib.suppress(*DECODE_ERRORS):
        return msgspec.json.decode(text)
    return None
