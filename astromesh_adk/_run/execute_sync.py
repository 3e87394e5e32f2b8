# Generated from execute_async.py by scripts/make_sync.py. Do not edit.
"""Every run passes through here, on its way to a node, the local runtime or a fake."""

import functools

from astromesh_adk._agent.call import Call
from astromesh_adk._agent.contexts import reader_of
from astromesh_adk._agent.definition import has_handler, has_own_tools
from astromesh_adk._agent.fakes import FakeAgents
from astromesh_adk._agent.hooks_sync import after_run, before_run
from astromesh_adk._concurrency.background_sync import EventSink
from astromesh_adk._concurrency.tasks_threads import restores_context, within
from astromesh_adk._concurrency.user_code_threads import call_user
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.results import RunResult, StreamEvent
from astromesh_adk._guardrails.filters import Blocked, read_guardrails
from astromesh_adk._observer.observer_sync import Observer
from astromesh_adk._remote.run_sync import run_on_node
from astromesh_adk._run.fake_answers import look_up, play
from astromesh_adk._run.output import read_output
from astromesh_adk._teams.team import Team
from astromesh_adk.exceptions import ADKError, AgentNotFoundError, RemoteError


@restores_context
def execute(call: Call, sink: EventSink[StreamEvent] | None = None) -> RunResult:
    """Runs the call. With a `sink`, tokens and steps go there on the way."""
    reader = reader_of(call, sink.run_in_reader if sink else None)
    with Observer(call, reader) as observer:
        before_run(call, reader)
        run_turn = functools.partial(_run_on_target, observer=observer)
        if call.decision or call.parent or has_own_tools(call.agent):
            from astromesh_adk._approvals.run_sync import Approvals

            result = Approvals(call, sink, observer, run_turn, execute).run()
        else:
            result = run_turn(call, sink)
        observer.result = result
        if call.output_type:
            result.output = read_output(result, call.output_type)
        after_run(call, result, reader)
    return result


def _run_on_target(
    call: Call, sink: EventSink[StreamEvent] | None, observer: Observer
) -> RunResult:
    target, agent = call.target, call.agent
    is_faked = isinstance(target, FakeAgents) and agent.name in target.answers
    if isinstance(agent, Team) and not is_faked:
        from astromesh_adk._teams.run_sync import TeamRun

        return TeamRun(agent, call, sink, execute).run()
    deadline = Deadline(call.timeout, target.url if isinstance(target, Endpoint) else None)
    try:
        with within(deadline):
            if isinstance(target, Endpoint) and has_own_tools(call.agent):
                from astromesh_adk._app_tools.run_sync import run_with_app_tools

                result = run_with_app_tools(run_on_node, target, call, deadline, sink)
            elif isinstance(target, Endpoint):
                result = run_on_node(target, call, deadline, sink)
            elif isinstance(target, FakeAgents):
                result = _run_on_fake(target, call, sink)
            else:
                from astromesh_adk._local.loop_sync import LocalRun  # remote users never load it

                result = LocalRun(target, call, deadline, sink, execute, observer).run()
    except ADKError as error:
        if error.result:
            error.result.session_id = call.session_id
            error.result.latency_ms = deadline.elapsed() * 1000
        if isinstance(error, AgentNotFoundError) and (call.agent.model or has_handler(call.agent)):
            error.add_note("To run your own definition, pass runtime=LocalRuntime(), or deploy it.")
        if sink and isinstance(error, RemoteError) and deadline.left() <= 0:
            sink.discard_unread()  # or a slow reader would hear of it long after
        raise
    result.session_id = call.session_id
    result.latency_ms = deadline.elapsed() * 1000
    return result


def _run_on_fake(fake: FakeAgents, call: Call, sink: EventSink[StreamEvent] | None) -> RunResult:
    answer, recorded = look_up(fake, call)
    rules = read_guardrails(call.agent.guardrails)
    try:
        rules.apply("input", call.query)
        if callable(answer) and not isinstance(answer, type):
            reader = sink.run_in_reader if sink else None
            answer = call_user(functools.partial(answer, recorded), reader)
        if rules.filters_output:  # the reply is held until it is whole, as on a node
            answer = rules.shown_run(play(answer, call, lambda event: None))
    except Blocked as block:
        answer = block.result()
    return play(answer, call, sink.emit if sink else lambda event: None)
