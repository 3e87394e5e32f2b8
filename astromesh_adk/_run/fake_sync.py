# Generated from fake_async.py by scripts/make_sync.py. Do not edit.
"""A run under `fake_agents`, held to the agent's own guardrails."""

import functools

from astromesh_adk._agent.call import Call
from astromesh_adk._agent.fakes import FakeAgents
from astromesh_adk._concurrency.background_sync import EventSink
from astromesh_adk._concurrency.user_code_threads import call_user
from astromesh_adk._core.results import RunResult, StreamEvent
from astromesh_adk._guardrails.filters import Blocked, read_guardrails
from astromesh_adk._run.fake_answers import look_up, play


def run_on_fake(fake: FakeAgents, call: Call, sink: EventSink[StreamEvent] | None) -> RunResult:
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
