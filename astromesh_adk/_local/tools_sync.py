# Generated from tools_async.py by scripts/make_sync.py. Do not edit.
"""Runs the tool calls of a local run, and records each one as a step."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from astromesh_adk._agent.call import Call
from astromesh_adk._agent.definition import AgentTool, hook_of
from astromesh_adk._concurrency.background_sync import EventSink
from astromesh_adk._concurrency.signals import raise_if_from_signal
from astromesh_adk._concurrency.tasks_threads import Returns, gather
from astromesh_adk._concurrency.thread_call import ThreadCall
from astromesh_adk._concurrency.user_code_threads import call_user
from astromesh_adk._core.ids import new_id
from astromesh_adk._core.results import (
    RunResult,
    StreamEvent,
    run_step,
    step_event,
    tool_result_event,
)
from astromesh_adk._guardrails.guard import RunGuard
from astromesh_adk._local.recorder import RunRecorder
from astromesh_adk._local.reply import Reply
from astromesh_adk._local.rules import is_for_a_person, local_tools
from astromesh_adk._observer.observer_sync import Observer
from astromesh_adk._tools.context import RunContext
from astromesh_adk._tools.invoke_sync import invoke
from astromesh_adk._tools.observations import BadCall
from astromesh_adk._tools.outcomes import Outcome
from astromesh_adk._tools.proposals import NOTICE, Proposals
from astromesh_adk._tools.tool import is_withheld


class ToolRunner:
    """Calls an agent's tools.

    Args:
        hand_over: Gives a `def` tool to the thread that should run it.
        ask_agent: Runs a sub-agent on a query.
        context: Returns the `RunContext` for a tool that takes one.
    """

    def __init__(
        self,
        call: Call,
        *,
        recorder: RunRecorder,
        guard: RunGuard,
        observer: Observer,
        sink: EventSink[StreamEvent] | None,
        hand_over: Callable[[ThreadCall], None] | None,
        ask_agent: Callable[[AgentTool, str], Returns[RunResult]],
        context: Callable[[], RunContext],
    ) -> None:
        self._by_name = local_tools(call.agent)
        self.tools = [tool for tool, _ in self._by_name.values()]
        self.proposals = Proposals(call.agent.name, is_for_a_person(call))
        self.final_answer: str | None = None
        self._call = call
        self._recorder = recorder
        self._guard = guard
        self._observer = observer
        self._sink = sink
        self._hand_over = hand_over
        self._ask_agent = ask_agent
        self._context = context

    def answer(self, reply: Reply) -> list[str]:
        """Makes the calls of a model's reply, and returns what the model is told of each."""
        jobs = []
        for call in reply.calls:
            step = self._begin_step(call.name, call.arguments, call.id, reply.text)
            jobs.append(functools.partial(self._perform, step, call.id, call.text))
        return [outcome.for_model for outcome in gather(jobs)]

    def call(self, name: str, arguments: Mapping[str, Any]) -> Any:
        """Makes one call for a handler, and returns the tool's value."""
        call_id = f"call_{new_id()}"
        step = self._begin_step(name, arguments, call_id)
        return (self._perform(step, call_id, arguments, for_model=False)).unwrap()

    def _begin_step(
        self, name: str, arguments: Any, call_id: str, thought: str = ""
    ) -> dict[str, Any]:
        step = run_step(thought=thought, action=name, action_input=arguments)
        self._recorder.steps.append(step)
        if self._sink:
            self._sink.emit(step_event(name, arguments, call_id))
        return step

    def _perform(
        self, step: dict[str, Any], call_id: str, arguments: Any, for_model: bool = True
    ) -> Outcome:
        name, outcome = step["action"], None
        try:
            with self._recorder.span("tool.call", tool=name, call_id=call_id):
                outcome = self._attempt(name, arguments, for_model)
                outcome.unwrap()
        except Exception as error:
            raise_if_from_signal(error)
            if outcome is None:
                (outcome := Outcome(error=error)).log(name)
        step["observation"] = outcome.for_caller
        if self._sink and self._call.tool_results:
            text = self._guard.shown(outcome.for_model)
            self._sink.emit(tool_result_event(name, call_id, outcome.ok, text), len(text))
        shown = self._guard.rules.shown_step(step) if self._observer.callbacks else step
        if outcome.error is None:
            self._observer.tool_finished(shown, outcome.value)
        else:
            self._observer.tool_failed(shown, outcome.error)
        return outcome

    def _attempt(self, name: str, arguments: Any, for_model: bool) -> Outcome:
        if name not in self._by_name:
            raise BadCall.no_such_tool(name, self._by_name)
        tool, sub_agent = self._by_name[name]
        if is_withheld(tool):
            self.proposals.add(tool, arguments)
            return Outcome(NOTICE, NOTICE)
        agent, ctx = self._call.agent, self._context()
        limit, hook = agent.max_tool_result_tokens, hook_of(agent, "on_tool_call")
        if sub_agent is None:
            return invoke(
                tool,
                arguments,
                ctx,
                max_result_tokens=limit,
                on_tool_call=hook,
                for_model=for_model,
                hand_over=self._hand_over,
            )
        values = tool._arguments.read(arguments)
        if hook:
            call_user(functools.partial(hook, ctx, name, dict(values)), self._hand_over)
        result = self._ask_agent(sub_agent, values["query"])
        self.proposals.adopt(result.metadata.get("propuestas", []), sub_agent.agent.name)
        if sub_agent.final and self.final_answer is None:
            self.final_answer = result.answer
        return Outcome(result.answer, result.answer).cut_to(limit)
