# Generated from recorder_async.py by scripts/make_sync.py. Do not edit.
"""Copies a turn's events to the store, holds the chat's lock, and listens for a stop."""

import contextlib
import math
import time
from collections.abc import Callable

from astromesh_adk._approvals import records as approvals
from astromesh_adk._browser.events import logger
from astromesh_adk._browser.protocols.encoder import Encoder, Failure
from astromesh_adk._chat.chat import NewTurn
from astromesh_adk._chat.records import (
    LAST,
    LOCK_SECONDS,
    MESSAGE_SECONDS,
    MORE,
    PAGE_BYTES,
    PAGE_SECONDS,
    ChatKeys,
    Offer,
    Ticket,
)
from astromesh_adk._concurrency.tasks_threads import Worker
from astromesh_adk._core.limits import DEFAULT_MAX_BYTES, too_large
from astromesh_adk._core.pending import NotPendingError
from astromesh_adk._core.results import RunResult
from astromesh_adk._store import store_sync as store
from astromesh_adk._store.access_threads import Alarm
from astromesh_adk._store.watchers import watching
from astromesh_adk.exceptions import ADKError, RemoteUnavailableError

_WRITE_INTERVAL = 0.1
_LOOK_INTERVAL = 1.0
_RENEW_INTERVAL = LOCK_SECONDS / 4
_SECONDS_TO_END = 30.0


def unlock(keys: ChatKeys, ticket: Ticket) -> None:
    """Frees the chat if this turn holds it. If the store is down, the lock lapses by itself."""
    with contextlib.suppress(ADKError):
        if store.get(keys.lock) == ticket.pack():
            store.delete(keys.lock)


class StoreRecorder:
    def __init__(self, turn: NewTurn, encoder: Encoder) -> None:
        self._keys, self._ticket, self._decided = turn.keys, turn.ticket, turn.outline.decided
        self._encoder = encoder
        self._events = bytearray(turn.carried_over)
        self._saved = 0
        self._renewed = self._all_saved = -math.inf
        self._alarm = Alarm()
        self._keeper: Worker | None = None
        self._is_idle = self._is_over = False

    def open(self, stop: Callable[[str], None]) -> None:
        """Records that the turn has begun. If that fails it must not run, or it could run twice."""
        keys, ticket = self._keys, self._ticket
        self._save(MORE)
        seen = keys.submission(ticket.submission)
        if not (self._renew_lock() and store.add(seen, ticket.pack(), MESSAGE_SECONDS)):
            raise ADKError("Another turn of this chat began first")
        store.put(keys.latest, ticket.pack(), MESSAGE_SECONDS)

        def keep() -> None:
            with watching(ticket.stop, self._alarm.ring):
                self._keep(stop)

        self._keeper = Worker(keep)

    def write(self, events: bytes) -> None:
        if len(self._events) > DEFAULT_MAX_BYTES:
            raise too_large(None, "The answer", DEFAULT_MAX_BYTES)
        self._events += events
        if self._is_idle:
            self._is_idle = False
            self._alarm.ring()

    def end(self, last_events: bytes, outcome: RunResult | Exception) -> None:
        """Frees the chat before a browser sees the end, so that its next message is accepted."""
        self._is_over = True
        if self._keeper:
            self._alarm.ring()
            self._keeper.join(_SECONDS_TO_END)
        self._events += last_events
        try:
            self._update_offers(outcome)
            self._save(LAST)
            unlock(self._keys, self._ticket)
        except ADKError:
            logger.exception("The end of a chat's turn could not be stored")

    def _update_offers(self, outcome: RunResult | Exception) -> None:
        """Stores what the page may send next: a decision, or the same again if nothing ran."""
        keys, ticket = self._keys, self._ticket
        seen = keys.submission(ticket.submission)
        failure = Failure.of(outcome) if isinstance(outcome, Exception) else None
        pending = failure.pending if failure else getattr(outcome, "pending", None)
        if pending and pending.id:
            carried_over = self._encoder.carried_over(bytes(self._events))
            offer = Offer(pending.tool, ticket.answer_id, carried_over)
            store.put(keys.offer(pending.id), offer.pack(), approvals.LIFETIME)
        if decided := self._decided:
            taken = not failure or failure.decision_stands or isinstance(outcome, NotPendingError)
            store.delete(keys.offer(str(decided.id)) if taken else seen)
        elif isinstance(outcome, RemoteUnavailableError) and outcome.result is None:
            store.delete(seen)

    def _keep(self, stop: Callable[[str], None]) -> None:
        has_failed = False
        while not self._is_over:
            saved, size = self._saved, len(self._events)
            try:
                if store.get(self._ticket.stop):
                    stop("The run was stopped by its user")
                if not self._renew_lock():
                    stop("The run was stopped because another turn took over its chat")
                self._save(MORE)
            except ADKError:
                if not has_failed:
                    logger.exception("A chat's turn goes on, but cannot be resumed for now")
                has_failed = True
            self._is_idle = True  # first, so that a write from now on rings the alarm
            if len(self._events) > size or size > saved:
                self._is_idle, pause = False, _WRITE_INTERVAL
            else:
                # A stop in this process rings the alarm. One in another has to be looked for.
                pause = _LOOK_INTERVAL if store.is_shared() else _RENEW_INTERVAL
            if not self._is_over:
                self._alarm.wait(pause)

    def _renew_lock(self) -> bool:
        if (now := time.monotonic()) - self._renewed < _RENEW_INTERVAL:
            return True
        lock, ours = self._keys.lock, self._ticket.pack()
        if store.get(lock) == ours:
            store.put(lock, ours, LOCK_SECONDS)
        elif not store.add(lock, ours, LOCK_SECONDS):
            return False
        self._renewed = now
        return True

    def _save(self, state: bytes) -> None:
        """Writes the pages that changed. Now and then it writes all, so that none expires early."""
        size, now = len(self._events), time.monotonic()
        everything = state == LAST or now - self._all_saved > PAGE_SECONDS / 3
        if size == self._saved and not everything:
            return
        last = size // PAGE_BYTES
        for number in range(0 if everything else self._saved // PAGE_BYTES, last + 1):
            start = number * PAGE_BYTES
            page = self._events[start : min(start + PAGE_BYTES, size)]
            marked = (state if number == last else MORE) + page
            store.put(self._ticket.page(number), marked, PAGE_SECONDS)
        self._saved = size
        if everything:
            self._all_saved = now
