"""Decides what a batch does next. Only the thread that reads the batch uses it."""

from __future__ import annotations

import enum
from collections import deque
from typing import TYPE_CHECKING

import attrs

from astromesh_adk._batch.budget import Budget
from astromesh_adk._batch.failures import Evidence, is_temporary, not_sent, was_turned_away
from astromesh_adk._batch.history import History
from astromesh_adk._batch.pacing import Pacer
from astromesh_adk._batch.participants import members_or_self
from astromesh_adk._batch.rules import Batch, BatchItem, Item, Outcome, is_answer
from astromesh_adk.exceptions import ADKError

if TYPE_CHECKING:
    from astromesh_adk._batch.checkpoint import Checkpoint, Key

_MOST_HELD = 1000  # how far to read ahead for an item whose session is free


class Phase(enum.Enum):
    """How far a batch has come."""

    READING = "the input may have more items"
    DRAINING = "the input has ended or failed, and the items that were read still run"
    INTERRUPTED = "only the outcomes that are already in are reported"


class Step(enum.Enum):
    """What the runner is to do, in order of priority."""

    REPORT = "hand the caller an outcome"
    START = "give the next item to a worker"
    READ = "read one more item of the input"
    WAIT = "wait for a run to end"
    END = "stop, as every item has been reported"


@attrs.define(eq=False)
class Job:
    """An item that is to be sent, with its place in the input and in the checkpoint.

    Attributes:
        unsent: Its error, if the checkpoint records that it did not start.
    """

    index: int
    item: Item
    key: Key | None
    unsent: ADKError | None = None


class Schedule:
    """Takes each item from the input, through its session's queue and a worker, to the caller.

    Attributes:
        phase: The runner moves it on.
        running: How many items the workers have.
        checkpoint: The open checkpoint, if the batch has one.
        ended: Where a worker puts a job and its outcome.
        unreported: The outcomes that the caller has yet to get, each with its index.
    """

    def __init__(self, batch: Batch, budget: Budget, checkpoint: Checkpoint | None) -> None:
        self.phase = Phase.READING
        self.running = 0
        self.ended: deque[tuple[Job, Outcome]] = deque()
        self.unreported: deque[tuple[int, Outcome]] = deque()
        self.pacer = Pacer(batch.rate)
        self._batch = batch
        self._budget = budget
        self.checkpoint = checkpoint
        members = members_or_self(batch.template.agent, batch.template.target)
        self._names = [agent.name for agent, _ in members]
        self._evidence = Evidence(self._names)
        self._history = History(batch.template)
        self._read = 0
        self._ready: deque[Job] = deque()
        self._sessions: dict[str, deque[Job]] = {}  # the jobs that wait behind an earlier one
        self._held = 0

    def next_step(self) -> Step:
        if self.phase is Phase.INTERRUPTED:
            if self.ended:
                job, outcome = self.ended.popleft()
                self.unreported.append((job.index, outcome))
            return Step.REPORT if self.unreported else Step.END
        if self.ended:
            self._note(*self.ended.popleft())
        if self._ready and (refusal := self._refusal(self._ready[0].item)):
            self._finish(self._ready.popleft(), refusal)
        if self.unreported:
            return Step.REPORT
        has_free_worker = self.running < self._batch.concurrency
        if self._ready:
            is_safe = not self._evidence.suspect and self._budget.has_room_beside(self.running)
            return Step.START if has_free_worker and is_safe else Step.WAIT
        if self.phase is Phase.READING and has_free_worker and self._held < _MOST_HELD:
            return Step.READ
        return Step.WAIT if self.running else Step.END

    def add(self, given: BatchItem) -> None:
        """Takes the input's next item."""
        index = self._read
        self._read += 1
        try:
            item = self._batch.check(given)
            key, known = self.checkpoint.look_up(item) if self.checkpoint else (None, None)
        except ADKError as error:
            self.unreported.append((index, error.with_traceback(None)))
            return
        if known and (is_answer(known) or not self._batch.resend):
            self._budget.check_usage(known)
            self._history.resumed(item, known)
            self.unreported.append((index, known))
        elif item.session in self._sessions:
            self._sessions[item.session].append(Job(index, item, key))
            self._held += 1
        else:
            if item.session is not None:
                self._sessions[item.session] = deque()
            self._ready.append(Job(index, item, key))

    def start(self) -> Job:
        self.running += 1
        return self._ready.popleft()

    def _refusal(self, item: Item) -> ADKError | None:
        """Returns the error for an item that is not to be sent."""
        if self.checkpoint and (failure := self.checkpoint.failure):
            return not_sent(failure, f"it could not be recorded: {failure}")
        if (suspect := self._evidence.suspect) and not self.running:
            return not_sent(suspect, f"the items before it failed: {suspect}")
        return self._budget.refusal() or self._history.refusal(item)

    def _note(self, job: Job, outcome: Outcome) -> None:
        self.running -= 1
        self._budget.add(outcome)
        self._evidence.note(outcome, self.pacer.has_lost_a_server)
        # An item that could never succeed would hold up its session for good.
        if (error := job.unsent) and (is_temporary(error) or was_turned_away(error, self._names)):
            self._history.left_for_later(job.item, error)
        self._finish(job, outcome)

    def _finish(self, job: Job, outcome: Outcome) -> None:
        self.unreported.append((job.index, outcome))
        if (session := job.item.session) is None:
            return
        if waiting := self._sessions[session]:
            self._ready.append(waiting.popleft())
            self._held -= 1
        else:
            del self._sessions[session]
