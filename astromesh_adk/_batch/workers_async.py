"""The workers that run a batch's items."""

import contextlib
import functools
from typing import Any

from astromesh_adk._batch.delivery import Delivery
from astromesh_adk._batch.failures import is_locked, is_node_busy
from astromesh_adk._batch.pacing import PacedAttempts
from astromesh_adk._batch.rules import Batch, Outcome
from astromesh_adk._batch.schedule import Job, Schedule
from astromesh_adk._batch.sending_async import send
from astromesh_adk._concurrency.queue_async import ClosableQueue, QueueClosed
from astromesh_adk._concurrency.tasks_asyncio import Signal, Worker
from astromesh_adk._core.deadline import QueueTime, queue_time
from astromesh_adk.exceptions import ADKError, RemoteError

_MOST_TRIES = 8
_MOST_LOCKS = 3  # the node says the same to an item that none of its models can take


class Workers:
    """Runs jobs in the background, records them, and returns each outcome to the schedule.

    Attributes:
        changed: Notified when a job has ended, or a worker has.
        interruption: What ended a worker, if it was not the failure of one item.
    """

    def __init__(self, batch: Batch, schedule: Schedule, kept: dict[int, Outcome] | None) -> None:
        self.changed = Signal()
        self.interruption: BaseException | None = None
        self._batch = batch
        self._schedule = schedule
        self._kept = kept
        self._jobs: ClosableQueue[Job] = ClosableQueue()
        self._workers: list[Worker] = []

    def start(self, job: Job) -> None:
        if self._schedule.running > len(self._workers):
            self._workers.append(Worker(self._work, self._batch.context))
        self._jobs.push(job)

    def close(self) -> None:
        self._jobs.abandon()  # this ends even a worker that an interrupt kept out of the list
        for worker in self._workers:
            worker.cancel()

    async def _work(self) -> None:
        try:
            while True:
                job = await self._jobs.get()
                outcome = await self._run(job)
                if self._kept is not None:
                    self._kept[job.index] = outcome
                self._schedule.ended.append((job, outcome))
                self.changed.notify()
        except QueueClosed:
            pass
        except BaseException as error:
            self.interruption = error
            self.changed.notify()

    async def _run(self, job: Job) -> Outcome:
        checkpoint, key = self._schedule.checkpoint, job.key
        if not (checkpoint and key):
            return await self._deliver(Delivery(job.item.call))
        delivery = Delivery(job.item.call, functools.partial(checkpoint.mark_sent, key))
        outcome = await self._deliver(delivery)
        with contextlib.suppress(ADKError):  # the runner raises it, after handing over the outcome
            checkpoint.record(key, outcome, delivery.may_have_started)
        if isinstance(outcome, ADKError) and not delivery.may_have_started:
            job.unsent = outcome
        return outcome

    async def _deliver(self, delivery: Delivery) -> Outcome:
        """Runs the call, and runs it again if the node had no model for it and so did nothing."""
        pacer, locks = self._schedule.pacer, 0
        latest: dict[str | None, PacedAttempts] = {}

        def rules(delivery: Delivery, url: str, *rest: Any) -> PacedAttempts:
            latest[url] = attempts = PacedAttempts(pacer, delivery, url, *rest)
            return attempts

        for _ in range(_MOST_TRIES):
            queue_time.set(QueueTime())
            outcome = await send(delivery, rules)
            if not (isinstance(outcome, RemoteError) and is_node_busy(outcome)):
                break
            locks += is_locked(outcome)
            if outcome.status is None and outcome.url in latest:
                latest[outcome.url].failed_later(outcome)
            if delivery.may_have_started or pacer.has_lost_a_server or locks == _MOST_LOCKS:
                break
        return outcome
