# Generated from body_async.py by scripts/make_sync.py. Do not edit.
"""The events that a chat's request gets: those of its own turn, or another's from the store."""

import time
from collections.abc import Generator
from contextlib import closing

from astromesh_adk._browser.events import log_failure
from astromesh_adk._browser.options import HEARTBEAT, ResponseOptions
from astromesh_adk._browser.protocols.encoder import Failure, Outline
from astromesh_adk._browser.turn_sync import Turn
from astromesh_adk._chat.chat import Dismissal, NewTurn, Replay, Reply
from astromesh_adk._chat.recorder_sync import StoreRecorder
from astromesh_adk._chat.records import LAST, PAGE_BYTES
from astromesh_adk._concurrency.tasks_threads import sleep
from astromesh_adk._run.stream_sync import RunStream
from astromesh_adk._store import store_sync as store
from astromesh_adk.exceptions import ADKError

_QUICKEST_POLL, _SLOWEST_POLL = 0.05, 0.5


def chat_body(request: object, reply: Reply, options: ResponseOptions) -> Generator[bytes, None]:
    if isinstance(reply, NewTurn):
        return _run(request, reply, options)
    return _replay(reply, options) if isinstance(reply, Replay) else _dismiss(reply, options)


def _run(request: object, turn: NewTurn, options: ResponseOptions) -> Generator[bytes, None]:
    encoder = options.encoder(turn.outline)
    stream = turn.variables.run(lambda: RunStream(turn.call))
    body = Turn(request, stream, encoder, options, StoreRecorder(turn, encoder)).body()
    with closing(body):
        for events in body:
            yield events


def _dismiss(dismissal: Dismissal, options: ResponseOptions) -> Generator[bytes, None]:
    encoder = options.encoder(dismissal.outline)
    yield (encoder.open() + encoder.fail(Failure(stopped=True))).encode()


def _replay(replay: Replay, options: ResponseOptions) -> Generator[bytes, None]:
    sent, last_sent = 0, time.monotonic()
    unsent = bytearray()
    try:
        for piece in _follow(replay):
            unsent += piece
            # A page can end inside an event, and an error event may have to come next.
            if (end := unsent.rfind(b"\n\n", max(0, len(unsent) - len(piece) - 1))) >= 0:
                events = bytes(unsent[: end + 2])
                del unsent[: end + 2]
                sent += events.count(b"\n\n")
            elif options.heartbeat and time.monotonic() - last_sent >= options.heartbeat:
                events = HEARTBEAT
            else:
                continue
            yield events
            last_sent = time.monotonic()
    except ADKError:
        log_failure()
        encoder = options.encoder(Outline(answer_id=replay.ticket.answer_id))
        yield encoder.fail_after(sent).encode()


def _follow(replay: Replay) -> Generator[bytes, None]:
    """Yields what is new at each look, which may be nothing, until the turn's last page."""
    ticket, position, pause = replay.ticket, replay.start, _QUICKEST_POLL
    was_running = True
    while True:
        number, offset = divmod(position, PAGE_BYTES)
        lock, page = store.get_many([replay.keys.lock, ticket.page(number)])
        piece = page[1 + offset :] if page else b""
        position += len(piece)
        yield piece
        if page and page.startswith(LAST):
            return
        if not (piece or was_running):
            raise ADKError("The worker that ran this turn is gone")
        # Judged after one more look, as the turn may have ended between the two reads.
        was_running = lock == ticket.pack()
        pause = _QUICKEST_POLL if piece else min(pause * 1.5, _SLOWEST_POLL)
        if was_running and offset + len(piece) < PAGE_BYTES:
            sleep(pause)
