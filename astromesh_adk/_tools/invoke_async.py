"""The one way to call a tool: for the local loop, the tool endpoint and an approval."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import attrs

from astromesh_adk._concurrency.signals import raise_if_from_signal
from astromesh_adk._concurrency.tasks_asyncio import within
from astromesh_adk._concurrency.thread_call import ThreadCall
from astromesh_adk._concurrency.user_code_asyncio import Bridge, call_user
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._tools.context import RunContext
from astromesh_adk._tools.observations import BadCall
from astromesh_adk._tools.outcomes import Outcome, call_and_read, read_value
from astromesh_adk._tools.tool import Tool, is_withheld
from astromesh_adk.exceptions import RemoteTimeoutError, ToolError

ToolHook = Callable[[RunContext, str, dict[str, Any]], Any]


async def invoke(
    tool: Tool[..., Any],
    arguments: Any,
    ctx: RunContext,
    *,
    max_result_tokens: int | None = None,
    on_tool_call: ToolHook | None = None,
    approved: bool = False,
    for_model: bool = True,
    hand_over: Callable[[ThreadCall], None] | None = None,
) -> Outcome:
    """Checks the arguments and calls the tool. A failure is logged and returned, not raised.

    Args:
        arguments: A mapping, or JSON as text or bytes, which keeps every digit of a number.
        max_result_tokens: The agent's limit, for a tool that has none of its own.
        on_tool_call: The agent's hook, which can refuse the call by raising.
        approved: A person has approved this call. Without that, a withheld tool is refused.
        for_model: False if the caller wants only the value, which then needs no text.
        hand_over: Gives a blocking call's `def` tool to the thread that should run it.
    """
    try:
        if is_withheld(tool) and not (approved and tool.requires_approval):
            raise BadCall(f"The tool {tool.name!r} cannot run without a person's approval.")
        values = tool._arguments.read(arguments)
        if on_tool_call:
            await call_user(
                functools.partial(on_tool_call, ctx, tool.name, dict(values)), hand_over
            )
        function = tool._arguments.bind(values, ctx)
        if tool.timeout is None:
            outcome = await _call(function, hand_over)
        else:
            outcome = await _call_within(function, tool.timeout)
    except Exception as error:
        raise_if_from_signal(error)
        outcome = Outcome(error=error)
    outcome.log(tool.name, for_model)
    return outcome.cut_to(tool.max_result_tokens or max_result_tokens)


@contextlib.contextmanager
def calling_tools(
    ctx: RunContext, tools: Mapping[str, Tool[..., Any]], on_tool_call: ToolHook | None = None
) -> Iterator[RunContext]:
    """Yields `ctx` with a `call_tool` that works outside a local run."""

    async def call_tool(name: str, arguments: Mapping[str, Any]) -> Any:
        if name not in tools:
            raise BadCall.no_such_tool(name, tools)
        outcome = await invoke(
            tools[name], arguments, able, on_tool_call=on_tool_call, for_model=False
        )
        return outcome.unwrap()

    with contextlib.closing(Bridge()) as bridge:
        able = attrs.evolve(ctx, tools=list(tools), methods={"call_tool": bridge.wrap(call_tool)})
        yield able


async def _call_within(function: Callable[[], Any], seconds: float) -> Outcome:
    deadline = Deadline(seconds, None)
    try:
        async with within(deadline):
            # On a thread of its own, because nothing can interrupt a `def` in this one.
            return await _call(function, ThreadCall.start)
    except RemoteTimeoutError:
        if deadline.left() > 0:
            raise
    raise ToolError(f"The tool did not finish within {seconds:g} s. It may still take effect.")


async def _call(
    function: Callable[[], Any], hand_over: Callable[[ThreadCall], None] | None
) -> Outcome:
    outcome: Outcome = await call_user(call_and_read(function), hand_over)
    if outcome.unread:  # a queryset, say, which cannot be read on an event loop
        outcome = await call_user(functools.partial(read_value, outcome.value), hand_over)
    return outcome
