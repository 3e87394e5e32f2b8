# Generated from board_async.py by scripts/make_sync.py. Do not edit.
"""What a run and the tool endpoint leave for each other in the store.

A tool can be called without any of it, so a store that fails is logged and passed over.
"""

import contextlib
import logging
from collections.abc import Iterator

import msgspec

from astromesh_adk._app_tools.credential import LONGEST_LIFE, Claims
from astromesh_adk._concurrency.background_sync import EventSink
from astromesh_adk._concurrency.tasks_threads import Worker
from astromesh_adk._core.results import StreamEvent
from astromesh_adk._store import store_sync as store
from astromesh_adk.exceptions import ADKError

logger = logging.getLogger("astromesh_adk")

_EVENT_SECONDS = 60
_STOP_SECONDS = 10


@contextlib.contextmanager
def _despite_failure() -> Iterator[None]:
    try:
        yield
    except ADKError as error:
        logger.warning("A run and its tools cannot reach each other through the store: %s", error)


def _key(claims: Claims, part: object) -> str:
    return f"run:{claims.run}:{part}"


def leave_query(claims: Claims, query: str) -> None:
    with _despite_failure():
        store.put(_key(claims, "query"), query.encode(), LONGEST_LIFE)


def forget_query(claims: Claims) -> None:
    with _despite_failure():
        store.delete(_key(claims, "query"))


def revoke(claims: Claims) -> None:
    """Refuses further calls, since a node carries on with a run whose caller has gone."""
    if (seconds := claims.seconds_left()) > 0:
        with _despite_failure():
            store.put(_key(claims, "revoked"), b"1", seconds)


def look_up(claims: Claims) -> tuple[bool, str | None]:
    """Returns whether the credential is revoked, and the run's query if that can be found."""
    revoked = query = None
    with _despite_failure():
        revoked, query = store.get_many([_key(claims, "revoked"), _key(claims, "query")])
    return bool(revoked), query.decode() if query else claims.query


def report(claims: Claims, event: StreamEvent) -> None:
    if claims.live:
        with _despite_failure():
            number = store.increment(_key(claims, "count"), max(claims.seconds_left(), 1))
            encoded = msgspec.json.encode([event.type, event.step])
            store.put(_key(claims, number), encoded, _EVENT_SECONDS)


class LiveCalls:
    """Passes what the endpoint reports to a run's stream, until `cancel`.

    Attributes:
        shown: The events that have been reported so far.
    """

    def __init__(self, claims: Claims, sink: EventSink[StreamEvent], tool_results: bool) -> None:
        self.shown: list[StreamEvent] = []
        self._claims = claims
        self._sink = sink
        self._tool_results = tool_results
        self._worker = Worker(self._follow)

    def finish(self) -> None:
        """After `cancel`, passes on the events that came last, and clears the keys."""
        self._worker.join(_STOP_SECONDS)
        with _despite_failure():
            while encoded := store.get(self._next_key()):
                self._show(encoded)
            if self.shown:
                parts = ["count", *range(1, len(self.shown) + 1)]
                store.delete(*(_key(self._claims, part) for part in parts))

    def cancel(self) -> None:
        self._worker.cancel()

    def _follow(self) -> None:
        with _despite_failure():
            while encoded := store.wait_for(self._next_key(), self._claims.seconds_left()):
                self._show(encoded)

    def _next_key(self) -> str:
        return _key(self._claims, len(self.shown) + 1)

    def _show(self, encoded: bytes) -> None:
        kind, step = msgspec.json.decode(encoded)
        self.shown.append(event := StreamEvent(kind, step=step))
        if kind == "step" or self._tool_results:
            self._sink.emit(event)
