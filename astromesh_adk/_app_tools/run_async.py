"""A run on a node, for an agent with Python tools: a credential out, and their names back."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import TypeAlias

import attrs

from astromesh_adk._agent.call import Call
from astromesh_adk._app_tools import board_async as board
from astromesh_adk._app_tools.address import OpenServer, server_of, tools_url
from astromesh_adk._app_tools.calling_async import answer
from astromesh_adk._app_tools.grants import Grant, new_grant
from astromesh_adk._app_tools.probe_async import require_free_worker
from astromesh_adk._app_tools.sinks_async import RedirectedSink, Sink
from astromesh_adk._app_tools.translation import Translator, not_yet_shown
from astromesh_adk._app_tools.tree import served_tools, tool_owners
from astromesh_adk._app_tools.unserved import check_needed_no_tools
from astromesh_adk._app_tools.workers import may_be_last_worker, waiting_runs
from astromesh_adk._concurrency.tasks_asyncio import Returns
from astromesh_adk._concurrency.user_code_asyncio import Bridge
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.results import RunResult, StreamEvent
from astromesh_adk._guardrails.filters import admitted_query
from astromesh_adk.exceptions import ADKError

RunOnNode: TypeAlias = Callable[[Endpoint, Call, Deadline, Sink | None], Returns[RunResult]]

_IS_BLOCKING = not inspect.iscoroutinefunction(answer)


async def run_with_app_tools(
    run: RunOnNode, endpoint: Endpoint, call: Call, deadline: Deadline, sink: Sink | None
) -> RunResult:
    owners = tool_owners([call.agent])
    translator = Translator(call.agent, owners)
    served = [name for name, agent in owners.items() if served_tools(agent)]
    grant = None
    try:
        if served and (url := tools_url(call.agent, endpoint)):
            grant = new_grant(call, endpoint, url, served, deadline, live=sink is not None)
            granted = attrs.evolve(call, connections=grant.connections)
            send = functools.partial(run, endpoint, granted, deadline)
            result = await _run_served(send, endpoint, call, grant, translator, sink)
        else:
            renaming = sink and _renaming(sink, translator)
            result = check_needed_no_tools(await run(endpoint, call, deadline, renaming))
    except ADKError as error:
        if error.result:
            if grant:
                grant.hide_in(error.result)
            translator.restate(error.result)
        raise
    translator.restate(result)
    return result


async def _run_served(
    send: Callable[[Sink | None], Returns[RunResult]],
    endpoint: Endpoint,
    call: Call,
    grant: Grant,
    translator: Translator,
    sink: Sink | None,
) -> RunResult:
    """Sends a run during which the node may call the app."""
    claims, server = grant.claims, server_of(call.agent)
    with _waiting(claims.run, server):
        if not server and may_be_last_worker(_IS_BLOCKING):
            await require_free_worker(grant.url, endpoint)
        if claims.query is None:
            await board.leave_query(claims, admitted_query(call.agent.guardrails, call.query))
        replayed: list[StreamEvent] = []
        held = sink and RedirectedSink(sink, lambda event, size: replayed.append(event))
        live = sink and board.LiveCalls(claims, sink, call.tool_results)
        try:
            result = await send(held)
        except BaseException:
            if live:
                live.cancel()
            await board.revoke(claims)
            raise
    if live:
        await live.finish()
    if failures := translator.failed_calls(result) or grant.echoed_by(result):
        await board.revoke(claims)  # a call that timed out may still be in the server's queue
        grant.check_arrived(result, failures)
    if claims.query is None:
        await board.forget_query(claims)
    if sink and live:
        for event in not_yet_shown(list(map(translator.event, replayed)), live.shown):
            sink.emit(event)
    return result


def _renaming(sink: Sink, translator: Translator) -> Sink:
    return RedirectedSink(sink, lambda event, size: sink.emit(translator.event(event), size))


@contextlib.contextmanager
def _waiting(run_id: str, server: OpenServer | None) -> Iterator[None]:
    """`serve_tools` calls a run's tools in that run's mode, so that an async one has its loop."""
    runs = server.runs if server else {}
    with contextlib.closing(Bridge()) as bridge:
        runs[run_id] = bridge.wrap(answer)
        waiting_runs.add(run_id)
        try:
            yield
        finally:
            waiting_runs.discard(run_id)
            del runs[run_id]
