"""Runs a team: each member through `execute`, in the order that the pattern sets."""

import contextlib
import functools
from collections.abc import Callable

import attrs
import msgspec

from astromesh_adk._agent.call import Call, Decision
from astromesh_adk._agent.definition import AgentTool
from astromesh_adk._app_tools.sinks_async import RedirectedSink, Sink
from astromesh_adk._concurrency.signals import raise_if_from_signal
from astromesh_adk._concurrency.tasks_asyncio import Returns, Signal, Worker, within
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.ids import new_id
from astromesh_adk._core.partial import partial_run
from astromesh_adk._core.pending import NotPendingError, store_key
from astromesh_adk._core.results import RunResult, StreamEvent
from astromesh_adk._core.typed_json import pack, unpack
from astromesh_adk._guardrails.filters import Blocked, read_guardrails
from astromesh_adk._observer.observer_async import AsyncObserver
from astromesh_adk._store import store_async as store
from astromesh_adk._teams import members, progress
from astromesh_adk._teams.progress import Paused, Progress, Turn
from astromesh_adk._teams.team import Team
from astromesh_adk.exceptions import ADKError, ConfigurationError, OutputError, ToolError

_GRACE_SECONDS = 0.5  # for a member that has timed out to say how far it got


class AsyncTeamRun:
    """One call of a team."""

    def __init__(
        self,
        team: Team,
        call: Call,
        deadline: Deadline,
        sink: Sink | None,
        execute: Callable[[Call, Sink | None], Returns[RunResult]],
        observer: AsyncObserver,
    ) -> None:
        members.check_can_run(team, call)
        self._team = team
        self._call = call
        self._sink = sink
        self._execute = execute
        self._deadline = deadline
        self._progress = Progress(team, call)
        self._guarded = bool(team.lead and members.filters_output(team.lead))
        self._handed_over = False
        self._observer = observer

    async def run(self) -> RunResult:
        decision = self._call.decision
        paused = await self._find_paused(decision) if decision else None
        self._observer.so_far = lambda: self._progress.result(None)
        final, cause = None, None
        try:
            final = await (self._resume(decision, paused) if decision and paused else self._go())
        except Exception as error:
            raise_if_from_signal(error)
            cause = error
        if decision and any(turn.result for turn in self._progress.turns):
            await store.delete(self._key(decision.pending_id))
        failed = self._progress.failure()
        if failed and isinstance(failed.error, OutputError):
            final = failed.result  # whose answer the caller will want to look at
        result = self._progress.result(final)
        result.latency_ms = self._deadline.elapsed() * 1000
        await self._offer(result)
        if cause := (failed.error if failed else cause):
            if self._deadline.left() <= 0 and isinstance(cause, TimeoutError):
                # A member knows only the time that it was left, and not who else is late.
                cause, failed = self._deadline.error(), None
            failure = self._progress.error(cause, failed)
            failure.result = result
            raise failure from cause
        return result

    async def _go(self) -> RunResult | None:
        if self._team.pattern == "parallel":
            await self._all_at_once()
            return None
        first = await self._ask(0)
        return await self._pass_along(0, first) if self._team.pattern == "pipeline" else first

    async def _resume(self, decision: Decision, paused: Paused) -> RunResult | None:
        """Gives a person's answer to the member that asked, and goes on from its reply."""
        asked, team = paused.waiting[0], self._team
        passed = Decision(asked.pending.id, decision.approved, asked.pending)
        reply = await self._ask(asked.member, decision=passed)
        if team.pattern == "pipeline":
            return await self._pass_along(asked.member, reply)
        if not team.lead or asked.member == 0:
            return reply if team.lead else None
        if team.pattern == "supervisor":
            report = members.report_query(paused.query, asked.name, reply.answer)
            return await self._ask(0, report)
        try:
            reply.answer, _ = read_guardrails(team.lead.guardrails).apply("output", reply.answer)
        except Blocked as block:
            reply.answer, reply.blocked, reply.guardrail = block.answer, True, block.guardrail
        return reply

    async def _pass_along(self, index: int, result: RunResult) -> RunResult:
        """A refusal, or a request for approval, is no input for the next member."""
        while index + 1 < len(self._team.members) and not (result.blocked or result.pending):
            index += 1
            result = await self._ask(index, result.answer)
        return result

    async def _all_at_once(self) -> None:
        """Waits for every member even if one fails, because the others are paid for already."""
        ended: list[Turn] = []
        changed = Signal()

        async def work(turn: Turn) -> None:
            try:
                with contextlib.suppress(Exception):  # the turn keeps it
                    await self._take(turn, None, None)
            finally:
                ended.append(turn)
                changed.notify()

        turns = [self._progress.begin(index, False) for index in range(len(self._team.members))]
        workers = []
        try:
            for turn in turns:
                workers.append(Worker(functools.partial(work, turn)))
            # Members keep the deadline themselves, except a thread that is stuck in a `def` tool.
            async with within(Deadline(self._deadline.left() + _GRACE_SECONDS, None)):
                await changed.wait_until(lambda: len(ended) == len(turns), None)
        finally:
            for worker in workers:
                worker.cancel()

    async def _ask(
        self, index: int, query: str | None = None, decision: Decision | None = None
    ) -> RunResult:
        return await self._take(self._progress.begin(index, False), query, decision)

    async def _ask_for_lead(self, tool: AgentTool, index: int, asked: Call) -> RunResult:
        query = asked.query
        if self._team.pattern == "swarm":
            if self._handed_over:
                raise ToolError("The conversation has been handed to another member already.")
            self._handed_over = True
            query = members.hand_over_query(self._team.members[0], self._call, query)
        try:
            result = await self._take(self._progress.begin(index, True), query, None)
        except Exception:
            self._handed_over = False
            raise
        tool.final = self._handed_over
        return result

    async def _take(self, turn: Turn, query: str | None, decision: Decision | None) -> RunResult:
        team, left = self._team, self._deadline.left()
        try:
            if left <= 0:
                raise self._deadline.error()
            timeout = self._call.timeout and left
            call = members.member_call(team, self._call, turn.member, query, timeout)
            if decision:
                call = attrs.evolve(call, query="", decision=decision)
            if team.lead and turn.member == 0:
                call = attrs.evolve(call, agent=members.with_tools(team.lead, self._lead_tools()))
            turn.result = await self._execute(call, self._sink_for(turn))
        except Exception as error:
            turn.error, turn.result = error, partial_run(error)
            raise
        except BaseException as interruption:
            is_late = self._deadline.left() <= 0
            turn.error = self._deadline.error() if is_late else ADKError("its run was interrupted")
            turn.result = partial_run(interruption)
            raise
        return turn.result

    def _lead_tools(self) -> list[AgentTool]:
        tools = [AgentTool(member, None, None) for member in self._team.members[1:]]
        for index, tool in enumerate(tools, 1):
            tool.delegate = functools.partial(self._ask_for_lead, tool, index)
        return tools

    def _sink_for(self, turn: Turn) -> Sink | None:
        if not (sink := self._sink):
            return None
        name, is_lead = self._team.members[turn.member].name, turn.member == 0

        def emit(event: StreamEvent, size: int) -> None:
            step = event.step
            if self._guarded and not is_lead:  # none of this has passed the lead's guardrails
                if not step:
                    return
                step = step | dict.fromkeys(step.keys() & {"arguments", "output"})
            if is_lead and self._handed_over and not self._guarded and event.type == "token":
                return  # the member has streamed that answer itself
            sink.emit(StreamEvent(event.type, event.content, step, None, event.agent or name), size)

        return RedirectedSink(sink, emit)

    async def _find_paused(self, decision: Decision) -> Paused:
        """The member takes its own call once, so that a double click runs it once."""
        if not (stored := await store.get(self._key(decision.pending_id))):
            raise NotPendingError(
                "This call is not pending, so nothing ran now. It has been answered already, has "
                "expired, or belongs to another team or session."
            )
        paused = progress.read_paused(stored, self._team)
        if decision.shown not in (None, paused.waiting[0].pending):
            raise ConfigurationError("result.pending was changed: it is not the waiting call.")
        context = unpack(paused.context) if self._call.context is None else self._call.context
        self._call = attrs.evolve(self._call, query=paused.query, context=context)
        self._progress.earlier_answers = paused.answers
        self._progress.earlier_waiting = paused.waiting[1:]
        return paused

    async def _offer(self, result: RunResult) -> None:
        """Stores the calls that wait, and makes the first of them `result.pending`."""
        call, waiting = self._call, self._progress.waiting()
        if not waiting or (result.blocked and self._team.lead):
            return
        pending_id = f"{progress.ID_PREFIX}{new_id()}"
        try:
            paused = Paused(
                query=call.query,
                context=None if call.context is None else pack(call.context),
                waiting=waiting,
                answers=self._progress.answers() if self._team.pattern == "parallel" else {},
            )
            await store.put(self._key(pending_id), msgspec.json.encode(paused), progress.LIFETIME)
        except ADKError as error:
            error.result = result
            raise
        result.pending = attrs.evolve(waiting[0].pending, id=pending_id)

    def _key(self, pending_id: str | None) -> str:
        """An id alone finds nothing: it has to come with its own team and session."""
        return store_key("team", self._team.name, self._call.session_id, pending_id)
