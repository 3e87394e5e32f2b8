# Generated from run_async.py by scripts/make_sync.py. Do not edit.
"""Around a run: keeps the calls that need approval, and carries out a person's answer to one."""

import contextlib
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import attrs
import msgspec

from astromesh_adk._agent.call import Call, Decision, Origin, new_call
from astromesh_adk._agent.definition import Definition, python_tools
from astromesh_adk._agent.runtime import LocalRuntime
from astromesh_adk._agent.targets import choose_target
from astromesh_adk._app_tools.calling_sync import call_tool
from astromesh_adk._app_tools.sinks_sync import RedirectedSink, Sink
from astromesh_adk._app_tools.tree import asker_of, members_of, outer_request
from astromesh_adk._approvals import records, rules
from astromesh_adk._approvals.decisions import checked, with_gate_word
from astromesh_adk._approvals.records import AnsweredCall, Record, WaitingCall
from astromesh_adk._concurrency.signals import raise_if_from_signal
from astromesh_adk._concurrency.tasks_threads import Returns, within
from astromesh_adk._core.ids import new_id
from astromesh_adk._core.pending import read_stored
from astromesh_adk._core.results import (
    PendingCall,
    RunResult,
    StreamEvent,
    run_step,
    step_event,
    tool_result_event,
)
from astromesh_adk._core.typed_json import unpack
from astromesh_adk._core.usage import add_usage
from astromesh_adk._guardrails.filters import shown_result
from astromesh_adk._observer.observer_sync import Observer
from astromesh_adk._store import store_sync as store
from astromesh_adk._tools.context import RunContext
from astromesh_adk._tools.outcomes import Outcome
from astromesh_adk.exceptions import ADKError, RemoteTimeoutError, RemoteUnavailableError

# What a node's gate or a team holds for the sub-agents of the run in progress.
_held_below: ContextVar[list[WaitingCall] | None] = ContextVar(
    "astromesh_adk.held_below", default=None
)


@attrs.define
class Approvals:
    """One call's approvals.

    Attributes:
        run_turn: Runs a call of this agent on its target.
        execute: Runs a sub-agent's call.
    """

    call: Call
    sink: Sink | None
    observer: Observer
    run_turn: Callable[[Call, Sink | None], Returns[RunResult]]
    execute: Callable[[Call], Returns[RunResult]]
    _held: list[WaitingCall] = attrs.field(factory=list, init=False)

    def run(self) -> RunResult:
        call = self.call = checked(self.call)
        is_sub_agent = asker_of(call) is not None
        if is_sub_agent or members_of(call.agent):
            # A sub-agent's proposals join its parent's, and a team's members keep their own.
            result = self.run_turn(call, self.sink)
            if is_sub_agent and result.pending:
                held = rules.held_elsewhere(call.agent.name, result.pending, call.session_id)
                if (above := _held_below.get()) is not None:
                    above.append(held)
            return result
        token = _held_below.set(self._held)
        try:
            if call.decision and records.is_app_call(call.decision.pending_id):
                return self._answer(call.decision)
            # Made first, so that a context which cannot be stored is refused before a paid run.
            record = rules.new_record(call) if rules.approval_owners(call.agent) else None
            try:
                result = self._turn(call)
            except BaseException as error:
                if so_far := self._unfinished(error):  # a run that did not finish offers nothing
                    rules.take_waiting(call, so_far)
                    self.observer.so_far = lambda: so_far
                raise
            return self._offer(result, record)
        finally:
            _held_below.reset(token)

    def _unfinished(self, error: BaseException) -> RunResult | None:
        """A timeout or a cancellation has no result until the observer gives it one."""
        result = error.result if isinstance(error, ADKError) else None
        return result or (self.observer.so_far() if self.observer.so_far else None)

    def _turn(self, call: Call) -> RunResult:
        """A call that was only recorded has no events, so that it does not look finished."""
        sink, withheld = self.sink, rules.approval_tools(call.agent)
        if not (sink and withheld):
            return self.run_turn(call, sink)

        def unless_withheld(event: StreamEvent, size: int) -> None:
            if not (event.step and event.step.get("name") in withheld):
                sink.emit(event, size)

        return self.run_turn(call, RedirectedSink(sink, unless_withheld))

    def _offer(self, result: RunResult, record: Record | None) -> RunResult:
        """Stores the calls that wait, and makes the first of them `result.pending`."""
        call = self.call
        new = [*self._held, *rules.take_waiting(call, result)]
        if not (new or (record and record.waiting)):
            return result
        try:
            record = record or rules.new_record(call)
            if result.pending:
                new.append(rules.held_elsewhere(call.agent.name, result.pending))
            rules.add_waiting(record, new)
            if record.waiting:
                rules.note_turn(record, call.agent, result)
                first, pending_id = record.waiting[0], f"{records.ID_PREFIX}{new_id()}"
                store.put(self._key(pending_id), msgspec.json.encode(record), records.LIFETIME)
                result.pending = PendingCall(first.tool, first.arguments, pending_id)
        except ADKError as error:
            error.result = result
            error.add_note("The steps in error.result have run, but its next call is not offered.")
            raise
        return result

    def _answer(self, decision: Decision) -> RunResult:
        call, deadline = self.call, self.observer.deadline
        record, owner = self._take(decision)
        if call.context is None:
            call = attrs.evolve(call, context=unpack(record.context))
        if record.waiting[0].at_own_gate:
            return self._answer_gate(call, decision, record)
        waiting = record.waiting.pop(0)
        so_far: RunResult = RunResult("", session_id=call.session_id)
        state = f"was {'approved, and may have run' if decision.approved else 'rejected'}"
        record.answered.append(answered := AnsweredCall(waiting, f"{state}."))
        try:
            with within(deadline):
                outcome = self._carry_out(decision, owner, waiting, record, so_far)
            state = "has run" if decision.approved else state
            answered.outcome = rules.outcome_sentence(decision.approved, outcome)
            query = rules.follow_up_query(record)
            result = self._turn(
                attrs.evolve(call, query=query, continues=record.query, decision=None)
            )
        except Exception as cause:
            raise_if_from_signal(cause)
            failure = "the deadline passed" if isinstance(cause, RemoteTimeoutError) else cause
            error = ADKError(
                f"The call of {waiting.tool!r} {state}, but the agent gave no reply: {failure}"
            )
            error.result = self._offer(_joined(so_far, self._unfinished(cause)), record)
            raise error from cause
        except BaseException as cancelled:
            so_far = _joined(so_far, self._unfinished(cancelled))
            rules.take_waiting(call, so_far)
            self.observer.so_far = lambda: so_far
            self._leave_rest(decision, record)
            raise
        return self._offer(_joined(so_far, result), record)

    def _answer_gate(self, call: Call, decision: Decision, record: Record) -> RunResult:
        """The node's own gate holds the first call, and the others wait behind it."""
        untouched = msgspec.json.encode(record)
        at_gate = Decision(record.waiting.pop(0).held_as, decision.approved)
        try:
            result = self._turn(with_gate_word(call, at_gate))
        except RemoteUnavailableError:  # nothing was sent, so the same answer can be given again
            store.put(self._key(decision.pending_id), untouched, records.LIFETIME)
            raise
        except ADKError as error:
            so_far = error.result or RunResult("", session_id=call.session_id)
            error.result = self._offer(so_far, record)
            raise
        except BaseException:
            self._leave_rest(decision, record)
            raise
        return self._offer(result, record)

    def _leave_rest(self, decision: Decision, record: Record) -> None:
        """A cancelled answer returns nothing, so the next calls wait for it to be given again."""
        if record.waiting:
            with contextlib.suppress(ADKError):
                key = f"{self._key(decision.pending_id)}:rest"
                store.put(key, msgspec.json.encode(record), records.LIFETIME)

    def _key(self, pending_id: str | None) -> str:
        return records.record_key(self.call.agent.name, self.call.session_id, pending_id)

    def _take(self, decision: Decision) -> tuple[Record, Definition]:
        """Checks the call while it still waits, and then takes it, which only one caller can."""
        key = self._key(decision.pending_id)
        if stored := store.get(key):
            record = read_stored(stored, Record)
            owner = rules.check_answerable(self.call, record)
            unpack(record.context)  # which raises if a deploy has removed one of its classes
            if store.take(key):
                return record, owner
        if rest := store.take(f"{key}:rest"):
            error = records.NotPendingError(
                "This call was answered already, but that was cancelled before the agent replied. "
                "Nothing ran now. The next call is in error.result.pending."
            )
            nothing: RunResult = RunResult("", session_id=self.call.session_id)
            error.result = self._offer(nothing, read_stored(rest, Record))
            raise error
        raise records.not_pending(store.is_shared())

    def _carry_out(
        self,
        decision: Decision,
        owner: Definition,
        waiting: WaitingCall,
        record: Record,
        so_far: RunResult,
    ) -> Outcome:
        """Runs or withdraws the call, and adds what happened to `so_far`."""
        outcome = Outcome()
        if decision.approved:
            self._emit(step_event(waiting.tool, waiting.arguments, decision.pending_id))
        if waiting.held_as is not None:
            reply = self._pass_down(decision, owner, waiting, record)
            add_usage(so_far, reply)
            so_far.metadata["propuestas"] += reply.metadata.get("propuestas", ())
            outcome = Outcome(reply.answer, reply.answer)
        elif decision.approved:
            outcome = self._call_tool(owner, waiting, record)
        if decision.approved:
            step = run_step(action=waiting.tool, action_input=waiting.arguments)
            step["observation"] = shown_result(self.call.agent.guardrails, outcome.for_caller)
            so_far.steps.append(step)
            self._report(decision, step, outcome)
        return outcome

    def _call_tool(self, owner: Definition, waiting: WaitingCall, record: Record) -> Outcome:
        origin: Origin = "human" if owner is self.call.agent and not self.call.parent else "agent"
        request = outer_request(attrs.evolve(self.call, continues=record.query))
        ctx = RunContext(*request, unpack(record.context or {}), origin, owner.name)
        tool = python_tools(owner)[waiting.tool]
        arguments = msgspec.json.encode(waiting.arguments)
        reader = self.sink.run_in_reader if self.sink else None
        return call_tool(owner, tool, arguments, ctx, approved=True, hand_over=reader)

    def _pass_down(
        self, decision: Decision, owner: Definition, waiting: WaitingCall, record: Record
    ) -> RunResult:
        """Gives the answer to the sub-agent whose gate or team holds the call."""
        local = [self.call.target] if isinstance(self.call.target, LocalRuntime) else []
        below = new_call(
            owner,
            "",
            session_id=waiting.session,
            context=unpack(record.context),
            target=choose_target(owner._bound, None, *local),
            parent=self.call,
            options={"timeout": self.call.timeout, "connections": self.call.connections},
        )
        passed = Decision(waiting.held_as, decision.approved)
        return self.execute(attrs.evolve(below, decision=passed))

    def _report(self, decision: Decision, step: dict[str, Any], outcome: Outcome) -> None:
        if self.call.tool_results:
            text = shown_result(self.call.agent.guardrails, outcome.for_model)
            self._emit(tool_result_event(step["action"], decision.pending_id, outcome.ok, text))
        if outcome.error:
            self.observer.tool_failed(step, outcome.error)
        else:
            self.observer.tool_finished(step, outcome.value)

    def _emit(self, event: StreamEvent) -> None:
        if self.sink:
            self.sink.emit(event)


def _joined(before: RunResult, after: RunResult | None) -> RunResult:
    if after is None:
        return before
    after.steps[:0] = before.steps
    after.session_id = before.session_id
    after.metadata["propuestas"] = before.metadata["propuestas"] + after.metadata["propuestas"]
    add_usage(after, before)
    return after
