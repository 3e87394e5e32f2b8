"""Runs a batch: reads the input, starts the workers, and hands over the outcomes."""

import os
from collections.abc import AsyncGenerator, Sized
from contextlib import ExitStack, aclosing
from typing import TYPE_CHECKING

from astromesh_adk._batch.budget import Budget
from astromesh_adk._batch.intake_asyncio import Intake
from astromesh_adk._batch.progress import progress_bar
from astromesh_adk._batch.rules import Batch, BatchItem, Outcome
from astromesh_adk._batch.schedule import Phase, Schedule, Step
from astromesh_adk._batch.workers_async import Workers
from astromesh_adk._concurrency.tasks_asyncio import Source, iterate, sleep
from astromesh_adk._concurrency.user_code_asyncio import call_user

if TYPE_CHECKING:
    from astromesh_adk._batch.checkpoint import Checkpoint

_OUTCOMES_BETWEEN_BREAKS = 64


async def run_all(batch: Batch, items: Source[BatchItem]) -> list[Outcome]:
    """Returns the outcomes in the input's order. What it raises has those so far as `outcomes`."""
    outcomes: dict[int, Outcome] = {}
    try:
        # Read first, so that an input which fails halfway has cost nothing.
        listed = [item async for item in iterate(items)]
        async with aclosing(run_each(batch, listed, outcomes)) as finished:
            async for index, outcome in finished:
                outcomes[index] = outcome
        return [outcomes[index] for index in range(len(listed))]
    except BaseException as error:
        vars(error)["outcomes"] = dict(sorted(outcomes.copy().items()))
        raise


async def run_each(
    batch: Batch, items: Source[BatchItem], kept: dict[int, Outcome] | None = None
) -> AsyncGenerator[tuple[int, Outcome], None]:
    """Yields each outcome with its index. The workers also put theirs in `kept` at once."""
    # The price list is slow to load, and would hold up other tasks.
    budget: Budget = await call_user(lambda: Budget(batch)) if batch.max_cost else Budget(batch)
    with ExitStack() as stack:
        checkpoint = await _open_checkpoint(batch)
        if checkpoint:
            stack.callback(checkpoint.close)
            budget.spent = checkpoint.spending()
        total = len(items) if isinstance(items, Sized) else None
        bar = progress_bar(batch.template.agent.name, total)
        show = stack.enter_context(bar) if batch.progress else None
        runner = Runner(batch, items, Schedule(batch, budget, checkpoint), kept)
        try:
            while finished := await runner.next_outcome():
                if show:
                    show(finished[1])
                yield finished
            runner.close()  # here too, as a signal handler's exception can land in the `finally`
        finally:
            runner.close()
    if error := runner.error or (checkpoint and checkpoint.failure):
        raise error


class Runner:
    """Carries out the schedule's steps, in the caller's thread or task.

    Attributes:
        error: What to raise once the outcomes have been handed over.
    """

    def __init__(
        self,
        batch: Batch,
        items: Source[BatchItem],
        schedule: Schedule,
        kept: dict[int, Outcome] | None,
    ) -> None:
        self.error: BaseException | None = None
        self._schedule = schedule
        self._workers = Workers(batch, schedule, kept)
        self._intake = Intake(items, self._workers.changed.notify)
        self._reported = 0

    async def next_outcome(self) -> tuple[int, Outcome] | None:
        """Works until there is an outcome to return. Returns None at the end."""
        self._reported += 1
        if self._reported % _OUTCOMES_BETWEEN_BREAKS == 0:
            await sleep(0)  # resuming waits for nothing, and would keep other tasks from running
        schedule = self._schedule
        while True:
            try:
                match schedule.next_step():
                    case Step.REPORT:
                        return schedule.unreported.popleft()
                    case Step.START:
                        self._workers.start(schedule.start())
                    case Step.READ:
                        await self._read()
                    case Step.WAIT:
                        await self._workers.changed.wait_until(self._has_news, None)
                    case Step.END:
                        return None
                if interruption := self._workers.interruption:
                    raise interruption
            except (KeyboardInterrupt, SystemExit) as error:
                self.error = error
                schedule.phase = Phase.INTERRUPTED
                self.close()

    def close(self) -> None:
        self._workers.close()
        self._intake.close()

    async def _read(self) -> None:
        if not self._intake.ready():
            await self._workers.changed.wait_until(
                lambda: self._has_news() or self._intake.ready(), None
            )
            return
        try:
            item = await self._intake.take()
        except Exception as error:
            self._schedule.phase = Phase.DRAINING
            self.error = None if isinstance(error, StopAsyncIteration) else error
        else:
            self._schedule.add(item)

    def _has_news(self) -> object:
        return self._schedule.ended or self._workers.interruption


async def _open_checkpoint(batch: Batch) -> "Checkpoint | None":
    if batch.checkpoint is None:
        return None
    from astromesh_adk._batch.checkpoint import Checkpoint, CheckpointInUse  # loads SQLite

    for _ in range(5):
        try:
            return Checkpoint(os.fspath(batch.checkpoint), batch.template)
        except CheckpointInUse:
            await sleep(0.05)  # a loop that was left with `break` lets go of it a moment later
    return Checkpoint(os.fspath(batch.checkpoint), batch.template)
