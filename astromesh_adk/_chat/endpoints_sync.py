# Generated from endpoints_async.py by scripts/make_sync.py. Do not edit.
"""Decides what a request to a chat gets. It raises `Refusal`, or returns what to send.

Nothing starts here, so that a framework may call this in one mode and send the body in the other.
"""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import attrs

from astromesh_adk._agent.attachments import content_parts
from astromesh_adk._agent.call import Call, Decision, new_call
from astromesh_adk._browser.admission import Refusal, check_capacity
from astromesh_adk._browser.events import logger
from astromesh_adk._browser.protocols.encoder import Outline
from astromesh_adk._browser.sources import tokens_of
from astromesh_adk._chat.chat import Chat, ChatTurn, NewTurn, Replay
from astromesh_adk._chat.records import (
    LOCK_SECONDS,
    PAGE_SECONDS,
    ChatKeys,
    Offer,
    Ticket,
    digest,
    read_offer,
    read_ticket,
)
from astromesh_adk._chat.requests import Message, Submission, read_submission
from astromesh_adk._concurrency.tasks_threads import sleep
from astromesh_adk._concurrency.user_code_threads import call_user
from astromesh_adk._core.chunks import new_id
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.results import PendingCall
from astromesh_adk._run.stream_sync import RunStream
from astromesh_adk._store import store_sync as store
from astromesh_adk.exceptions import ADKError, ConfigurationError

_SECONDS_TO_STOP = 5.0


def identify(chat: Chat, request: object) -> object:
    """Returns the request's owner. It comes first, so that a stranger's body is never read."""
    owner = call_user(functools.partial(chat.owner, request))
    chat.session_id(owner, "")
    return owner


def submit(chat: Chat, request: object, owner: object, body: bytes) -> NewTurn | Replay:
    submission = read_submission(chat.options.protocol, body)
    session_id = chat.session_id(owner, submission.chat_id)
    keys = chat.keys(session_id)
    with _store_errors():
        submission = _one_thing(keys, submission)
        fingerprint = _fingerprint(submission)
        if replay := _earlier_turn(keys, fingerprint):
            return replay
        offer = _offer(keys, submission)
    check_capacity()
    turn = _prepare(chat, request, session_id, submission, fingerprint, offer)
    with _store_errors():
        locked = store.add(keys.lock, turn.ticket.pack(), LOCK_SECONDS)
        try:
            # The same submission may have begun, or even ended, since the first look.
            replay = _earlier_turn(keys, fingerprint, turn.ticket)
            if locked and not replay:
                locked = False
                return turn
        finally:
            if locked:
                store.delete(keys.lock)
    if not replay:
        raise Refusal(409, "This chat is still answering. Wait for the answer, or stop it.")
    return replay


def resume(chat: Chat, owner: object, chat_id: str) -> Replay:
    """Finds the running turn, or else the latest one if no browser got its end."""
    keys = chat.keys(chat.session_id(owner, chat_id))
    with _store_errors():
        running, latest = map(read_ticket, store.get_many([keys.lock, keys.latest]))
        if running and running.protocol == chat.options.protocol:
            return Replay(keys, running, 0)
        if latest:
            page, delivered = store.get_many([latest.page(0), latest.delivered])
            if page and not delivered:
                return Replay(keys, latest, 0)
    raise Refusal(204)


def stop(chat: Chat, owner: object, chat_id: str) -> None:
    """Stops the running turn, and waits a little for its end, so that a new message can follow."""
    keys = chat.keys(chat.session_id(owner, chat_id))
    with _store_errors():
        if ticket := read_ticket(lock := store.get(keys.lock)):
            store.put(ticket.stop, b"1", PAGE_SECONDS)
            store.put(ticket.delivered, b"1", PAGE_SECONDS)  # a reload must not bring it back
            patience = Deadline(_SECONDS_TO_STOP, None)
            while store.get(keys.lock) == lock and patience.left() > 0:
                sleep(0.02)


@contextlib.contextmanager
def _store_errors() -> Iterator[None]:
    try:
        yield
    except ConfigurationError:
        raise
    except ADKError:
        logger.exception("A chat could not reach its store")
        raise Refusal(503, "The chat is not available. Try again shortly.") from None


def _fingerprint(submission: Submission) -> str:
    """Returns a digest that is the same if the browser sends the same thing again."""
    if decision := submission.decision:
        return digest(decision.pending_id, decision.approved)
    message = submission.message
    assert message
    # An edited message keeps its id. Without an id, the same words may be meant twice.
    is_repeatable = message.id is None or message.regenerate
    return digest(new_id() if is_repeatable else message.id, message.text, message.files)


def _one_thing(keys: ChatKeys, submission: Submission) -> Submission:
    """A decision may come with the message that led to it, but not with a new one."""
    if not (submission.decision and submission.message):
        return submission
    message_alone = attrs.evolve(submission, decision=None)
    if store.get(keys.submission(_fingerprint(message_alone))) is None:
        raise Refusal(400, "Send the decision first, and the new message after its answer.")
    return attrs.evolve(submission, message=None)


def _earlier_turn(keys: ChatKeys, fingerprint: str, own: Ticket | None = None) -> Replay | None:
    running, seen = map(read_ticket, store.get_many([keys.lock, keys.submission(fingerprint)]))
    if seen:
        if store.get(seen.page(0)) is None:
            raise Refusal(409, "This was answered already.")
        return Replay(keys, seen, seen.start)
    if running and running != own and running.submission == fingerprint:
        return Replay(keys, running, running.start)
    return None


def _offer(keys: ChatKeys, submission: Submission) -> Offer | None:
    if not submission.decision:
        return None
    if offer := read_offer(store.get(keys.offer(submission.decision.pending_id))):
        return offer
    raise Refusal(404, "This chat has no such call waiting. It was decided, or it has expired.")


def _prepare(
    chat: Chat,
    request: object,
    session_id: str,
    submission: Submission,
    fingerprint: str,
    offer: Offer | None,
) -> NewTurn:
    message, decision = submission.message or Message(None, "", ()), submission.decision
    turn_id = new_id()
    carried_over = offer.carried_over if offer else b""
    answer_id = offer.answer_id if offer and carried_over else turn_id
    asked = ChatTurn(
        chat_id=submission.chat_id,
        session_id=session_id,
        text=message.text,
        files=message.files,
        approved=decision.approved if decision else None,
        answer_id=answer_id,
    )
    chat.attach(request, asked)
    context = call_user(functools.partial(chat.context, request)) if chat.context else None
    call = _call(chat, asked, context)
    decided = None
    if decision and offer:
        call = attrs.evolve(call, decision=Decision(decision.pending_id, decision.approved))
        decided = PendingCall(offer.tool, None, decision.pending_id)
    outline = Outline(
        turn_id=turn_id,
        answer_id=answer_id,
        chat_id=submission.chat_id,
        run_id=submission.run_id,
        tokens=tokens_of(call),
        decided=decided,
        approved=bool(asked.approved),
        details=chat.options.details,
    )
    return NewTurn(
        keys=chat.keys(session_id),
        ticket=Ticket(turn_id, answer_id, chat.options.protocol, fingerprint, len(carried_over)),
        call=call,
        outline=outline,
        carried_over=carried_over,
    )


def _call(chat: Chat, asked: ChatTurn, context: Any) -> Call:
    options: Any = dict(chat.run_options)
    call = new_call(
        chat.agent,
        asked.text,
        session_id=asked.session_id,
        context=context,
        output_type=options.pop("output_type", None),
        via=options.pop("via", "auto"),
        tool_results=True,
        options=options,
    )
    try:
        call = attrs.evolve(call, attachments=content_parts(asked.files))
    except ConfigurationError:
        raise Refusal(415, "A file must be a PNG, JPEG, GIF or WebP image, or a PDF.") from None
    try:
        RunStream(call)  # which checks that the call can travel, and starts nothing
    except ConfigurationError as error:
        if not asked.files:
            raise
        logger.warning("A chat refused an upload: %s", error)
        raise Refusal(422, "This chat cannot take files.") from None
    return call
