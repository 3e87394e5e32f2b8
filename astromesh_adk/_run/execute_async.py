"""Every run passes through here, also a sub-agent's and a team member's."""

import functools

from astromesh_adk._agent.call import Call
from astromesh_adk._agent.contexts import reader_of
from astromesh_adk._agent.definition import has_own_tools
from astromesh_adk._concurrency.background_async import EventSink
from astromesh_adk._concurrency.tasks_asyncio import restores_context
from astromesh_adk._core.results import RunResult, StreamEvent
from astromesh_adk._observer.observer_async import AsyncObserver
from astromesh_adk._run.hooks_async import after_run, before_run
from astromesh_adk._run.turn_async import deadline_of, run_turn


@restores_context
async def execute(call: Call, sink: EventSink[StreamEvent] | None = None) -> RunResult:
    """Runs the call under one deadline. With a `sink`, tokens and steps go there on the way."""
    deadline = deadline_of(call)
    reader = reader_of(call, sink.run_in_reader if sink else None)
    async with AsyncObserver(call, deadline, reader) as observer:
        await before_run(call, deadline, reader)
        turn = functools.partial(run_turn, deadline=deadline, observer=observer, execute=execute)
        if call.decision or call.parent or has_own_tools(call.agent):
            from astromesh_adk._approvals.run_async import AsyncApprovals  # loads the store

            result = await AsyncApprovals(call, sink, observer, turn, execute).run()
        else:
            result = await turn(call, sink)
        observer.result = result
        if call.output_type:
            from astromesh_adk._run.output import read_output

            result.output = read_output(result, call.output_type, call.decision)
        await after_run(call, result, deadline, reader)
    return result
