# Generated from turn_async.py by scripts/make_sync.py. Do not edit.
"""Hands one turn of an agent to where it runs: a node, the local runtime, a team or a fake."""

from collections.abc import Callable
from typing import TypeAlias

from astromesh_adk._agent.call import Call
from astromesh_adk._agent.definition import has_handler, has_own_tools
from astromesh_adk._agent.fakes import FakeAgents
from astromesh_adk._concurrency.background_sync import EventSink
from astromesh_adk._concurrency.tasks_threads import Returns, within
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.results import RunResult, StreamEvent
from astromesh_adk._observer.observer_sync import Observer
from astromesh_adk._remote.run_sync import run_on_node
from astromesh_adk._teams.team import Team, TeamDeadline
from astromesh_adk.exceptions import ADKError, AgentNotFoundError, RemoteError

Execute: TypeAlias = Callable[..., Returns[RunResult]]


def deadline_of(call: Call) -> Deadline:
    """Starts the call's deadline."""
    if isinstance(call.agent, Team):
        return TeamDeadline(call.timeout, None)
    return Deadline(call.timeout, call.target.url if isinstance(call.target, Endpoint) else None)


def run_turn(
    call: Call,
    sink: EventSink[StreamEvent] | None,
    *,
    deadline: Deadline,
    observer: Observer,
    execute: Execute,
) -> RunResult:
    """`execute` runs the agent's sub-agents, or a team's members."""
    target, agent = call.target, call.agent
    is_faked = isinstance(target, FakeAgents) and agent.name in target.answers
    if isinstance(agent, Team) and not is_faked:
        from astromesh_adk._teams.run_sync import TeamRun

        return TeamRun(agent, call, deadline, sink, execute, observer).run()
    try:
        with within(deadline):
            result = _run_on_target(call, sink, deadline, observer, execute)
    except ADKError as error:
        if error.result:
            _complete(error.result, call, deadline)
        if isinstance(error, AgentNotFoundError) and (agent.model or has_handler(agent)):
            error.add_note("To run your own definition, pass runtime=LocalRuntime(), or deploy it.")
        if sink and isinstance(error, RemoteError) and deadline.left() <= 0:
            sink.discard_unread()  # or a slow reader would hear of it long after
        raise
    _complete(result, call, deadline)
    return result


def _run_on_target(
    call: Call,
    sink: EventSink[StreamEvent] | None,
    deadline: Deadline,
    observer: Observer,
    execute: Execute,
) -> RunResult:
    # A program that only calls a node by an agent's name loads none of the other runners.
    target = call.target
    if isinstance(target, FakeAgents):
        from astromesh_adk._run.fake_sync import run_on_fake

        return run_on_fake(target, call, sink)
    if not isinstance(target, Endpoint):
        from astromesh_adk._local.loop_sync import LocalRun

        return LocalRun(target, call, deadline, sink, execute, observer).run()
    if has_own_tools(call.agent):
        from astromesh_adk._app_tools.run_sync import run_with_app_tools

        return run_with_app_tools(run_on_node, target, call, deadline, sink)
    return run_on_node(target, call, deadline, sink)


def _complete(result: RunResult, call: Call, deadline: Deadline) -> None:
    result.session_id = call.session_id
    result.latency_ms = deadline.elapsed() * 1000
    if result.cost is None and isinstance(call.target, Endpoint):
        from astromesh_adk._local.prices_sync import price_node_run

        price_node_run(result, call.agent)
