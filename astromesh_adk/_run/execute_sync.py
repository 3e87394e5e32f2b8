# Generated from execute_async.py by scripts/make_sync.py. Do not edit.
"""Every run passes through here, also a sub-agent's and a team member's."""

import functools

from astromesh_adk._agent.call import Call
from astromesh_adk._agent.contexts import reader_of
from astromesh_adk._agent.definition import has_own_tools
from astromesh_adk._concurrency.background_sync import EventSink
from astromesh_adk._concurrency.tasks_threads import restores_context
from astromesh_adk._core.results import RunResult, StreamEvent
from astromesh_adk._observer.observer_sync import Observer
from astromesh_adk._run.hooks_sync import after_run, before_run
from astromesh_adk._run.turn_sync import deadline_of, run_turn


@restores_context
def execute(call: Call, sink: EventSink[StreamEvent] | None = None) -> RunResult:
    """Runs the call under one deadline. With a `sink`, tokens and steps go there on the way."""
    deadline = deadline_of(call)
    reader = reader_of(call, sink.run_in_reader if sink else None)
    with Observer(call, deadline, reader) as observer:
        before_run(call, deadline, reader)
        turn = functools.partial(run_turn, deadline=deadline, observer=observer, execute=execute)
        if call.decision or call.parent or has_own_tools(call.agent):
            from astromesh_adk._approvals.run_sync import Approvals  # loads the store

            result = Approvals(call, sink, observer, turn, execute).run()
        else:
            result = turn(call, sink)
        observer.result = result
        if call.output_type:
            from astromesh_adk._run.output import read_output

            result.output = read_output(result, call.output_type, call.decision)
        after_run(call, result, deadline, reader)
    return result
