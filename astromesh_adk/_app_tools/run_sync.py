# Generated from run_async.py by scripts/make_sync.py. Do not edit.
"""Runs an agent that has Python tools on a node, and reports them under their Python names."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import TypeAlias

import attrs

from astromesh_adk._agent.call import Call
from astromesh_adk._app_tools import board_sync as board
from astromesh_adk._app_tools.address import OpenServer, server_of, tools_url
from astromesh_adk._app_tools.calling_sync import answer
from astromesh_adk._app_tools.grants import Grant
from astromesh_adk._app_tools.probe_sync import require_free_worker
from astromesh_adk._app_tools.sinks_sync import RedirectedSink, Sink
from astromesh_adk._app_tools.translation import Translator, not_yet_shown
from astromesh_adk._app_tools.tree import served_tools, tool_owners
from astromesh_adk._app_tools.workers import waiting_runs
from astromesh_adk._concurrency.tasks_threads import Returns
from astromesh_adk._concurrency.user_code_threads import Bridge
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.results import RunResult, StreamEvent
from astromesh_adk.exceptions import ADKError, ModelError

RunOnNode: TypeAlias = Callable[[Endpoint, Call, Deadline, Sink | None], Returns[RunResult]]


def run_with_app_tools(
    run: RunOnNode, endpoint: Endpoint, call: Call, deadline: Deadline, sink: Sink | None
) -> RunResult:
    owners = tool_owners([call.agent])
    translator = Translator(call.agent, owners)
    served = [name for name, agent in owners.items() if served_tools(agent)]
    grant = None
    try:
        if served and (url := tools_url(call.agent, endpoint)):
            grant = Grant(call, endpoint, url, served, deadline, live=sink is not None)
            granted = attrs.evolve(call, connections=grant.connections)
            send = functools.partial(run, endpoint, granted, deadline)
            with _serving(grant, call, endpoint, sink):
                result = _send_served(send, call, grant, translator, sink)
        else:
            renaming = sink and _renaming(sink, translator)
            result = run(endpoint, call, deadline, renaming)
    except ADKError as error:
        if error.result:
            if grant:
                grant.hide_in(error.result)
            translator.restate(error.result)
        raise
    if (refusals := translator.restate(result)) and not result.blocked:
        # The node's own check is looser, so the model believes that the call was recorded.
        refused = ModelError(f"The model proposed a call that cannot be made: {refusals[0]}")
        refused.result = result
        raise refused
    return result


@contextlib.contextmanager
def _serving(grant: Grant, call: Call, endpoint: Endpoint, sink: Sink | None) -> Iterator[None]:
    """Readies the app for the node's calls, and revokes the credential if the run fails."""
    server, query_is_stored = server_of(call.agent), grant.claims.query is None
    with _waiting(grant.claims.run, server):
        if not server:
            require_free_worker(grant.url, endpoint, sink)
        try:
            if query_is_stored:
                board.leave_query(grant.claims, grant.query)
            yield
        except BaseException:
            board.revoke(grant.claims)
            raise
        finally:
            if query_is_stored:
                board.forget_query(grant.claims)


def _send_served(
    send: Callable[[Sink | None], Returns[RunResult]],
    call: Call,
    grant: Grant,
    translator: Translator,
    sink: Sink | None,
) -> RunResult:
    """Sends the run. Its stream gets the app's calls live, and the other events at the end."""
    replayed: list[StreamEvent] = []
    held = sink and RedirectedSink(sink, lambda event, size: replayed.append(event))
    live = sink and board.LiveCalls(grant.claims, sink, call.tool_results)
    try:
        result = send(held)
    finally:
        if live:
            live.cancel()
    if live:
        live.finish()
    if failures := translator.failed_calls(result) or grant.echoed_by(result):
        raise grant.call_failed(result, *failures.popitem())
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
