# Generated from endpoints_async.py by scripts/make_sync.py. Do not edit.
"""Decides what a request to a chat gets. It raises `Refusal`, or returns what to send.

Nothing starts here, so that a framework may call this in one mode and send the body in the other.
"""

import contextlib
import functools
import uuid
from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from astromesh_adk._agent.attachments import content_parts
from astromesh_adk._agent.call import Call, new_call
from astromesh_adk._browser.admission import Refusal, check_capacity
from astromesh_adk._browser.events import logger
from astromesh_adk._browser.protocols.encoder import Outline
from astromesh_adk._browser.sources import tokens_of
from astromesh_adk._chat.chat import Chat, ChatTurn, Dismissal, Identity, NewTurn, Replay, Reply
from astromesh_adk._chat.recorder_sync import unlock
from astromesh_adk._chat.records import (
    LOCK_SECONDS,
    MESSAGE_SECONDS,
    ChatKeys,
    Offer,
    Ticket,
    digest,
    read_offer,
    read_ticket,
)
from astromesh_adk._chat.requests import Message, Submission, read_submission
from astromesh_adk._chat.uploads import uploads_to_nodes
from astromesh_adk._concurrency.tasks_threads import sleep
from astromesh_adk._concurrency.user_code_threads import call_user
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.ids import new_id
from astromesh_adk._core.results import PendingCall
from astromesh_adk._remote import chains
from astromesh_adk._remote.chains_sync import has_chain
from astromesh_adk._remote.requests import check_for_chain
from astromesh_adk._run.stream_sync import RunStream
from astromesh_adk._store import store_sync as store
from astromesh_adk.exceptions import ADKError, ConfigurationError

_SECONDS_TO_STOP = 5.0


def identify(chat: Chat, request: object, captured: Mapping[str, object]) -> Identity:
    """Says whose chats a request opens. It comes first, so that a stranger's body is never read."""
    owner = call_user(functools.partial(chat.owner, request))
    if owner is None or owner == "":
        raise Refusal(401, "Sign in to chat.")
    # Any other object's text might be the same for everyone, as "AnonymousUser" is.
    if isinstance(owner, bool) or not isinstance(owner, str | int | uuid.UUID):
        raise ConfigurationError(
            f"owner must return text, a number, a UUID or None, not {type(owner).__name__}"
        )
    return str(owner), *(str(captured[name]) for name in sorted(captured) if name != "chat_id")


def submit(chat: Chat, request: object, identity: Identity, body: bytes) -> Reply:
    submission = read_submission(chat.options.protocol, body)
    session_id = chat.session_id(identity, submission.chat_id)
    keys, offer = chat.keys(session_id), None
    with _store_errors():
        submission = _one_thing(keys, submission)
        if decision := submission.decision:
            offer = read_offer(store.get(keys.offer(str(decision.pending_id))))
        if submission.cancels and not offer:
            return Dismissal(Outline(chat_id=submission.chat_id, run_id=submission.run_id))
        ticket = _new_ticket(chat, submission, offer)
        if replay := _earlier_turn(keys, ticket):
            return replay
        if decision and not offer:
            raise Refusal(404, "This call no longer waits. It was decided, or it has expired.")
        check_capacity()
        locked = store.add(keys.lock, ticket.pack(), LOCK_SECONDS)
    turn = None
    try:
        with _store_errors():
            # The same submission may have begun, or even ended, since the first look.
            if replay := _earlier_turn(keys, ticket):
                return replay
        if not locked:
            raise Refusal(409, "This chat is still answering. Wait for the answer, or stop it.")
        turn = _prepare(chat, request, session_id, submission, ticket, offer)
        return turn
    finally:
        if locked and not turn:
            unlock(keys, ticket)


def resume(chat: Chat, identity: Identity, chat_id: str) -> Replay:
    """Finds the running turn, or else the latest one while its events last, unless it was stopped.

    A server cannot tell whether a page got a turn's end: it may have gone to a dead connection, or
    to another tab just after this page loaded its history.
    """
    keys = chat.keys(chat.session_id(identity, chat_id))
    with _store_errors():
        running, latest = map(read_ticket, store.get_many([keys.lock, keys.latest]))
        if running and running.protocol == chat.options.protocol:
            return Replay(keys, running, 0)
        if latest:
            page, stopped = store.get_many([latest.page(0), latest.stop])
            if page and not stopped:
                return Replay(keys, latest, 0)
    raise Refusal(204)


def stop(chat: Chat, identity: Identity, chat_id: str) -> None:
    """Stops the running turn, and waits a little for its end, so that a new message can follow."""
    keys = chat.keys(chat.session_id(identity, chat_id))
    with _store_errors():
        if ticket := read_ticket(lock := store.get(keys.lock)):
            store.put(ticket.stop, b"1", MESSAGE_SECONDS)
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
    return digest(new_id() if is_repeatable else str(message.id), message.text, message.files)


def _one_thing(keys: ChatKeys, submission: Submission) -> Submission:
    """A decision may come with the message that led to it, but not with a new one."""
    if not (submission.decision and submission.message):
        return submission
    message_alone = attrs.evolve(submission, decision=None)
    if store.get(keys.submission(_fingerprint(message_alone))) is None:
        raise Refusal(400, "Send the decision first, and the new message after its answer.")
    return attrs.evolve(submission, message=None)


def _new_ticket(chat: Chat, submission: Submission, offer: Offer | None) -> Ticket:
    turn_id = new_id()
    start = len(offer.carried_over) if offer else 0
    answer_id = offer.answer_id if offer and start else turn_id
    return Ticket(turn_id, answer_id, chat.options.protocol, _fingerprint(submission), start)


def _earlier_turn(keys: ChatKeys, ticket: Ticket) -> Replay | None:
    """Finds another turn for the same submission."""
    stored = store.get_many([keys.lock, keys.submission(ticket.submission)])
    running, seen = map(read_ticket, stored)
    if seen:
        if store.get(seen.page(0)) is None:
            raise Refusal(409, "This was answered already.")
        return Replay(keys, seen, seen.start)
    if running and running != ticket and running.submission == ticket.submission:
        return Replay(keys, running, running.start)
    return None


def _prepare(
    chat: Chat,
    request: object,
    session_id: str,
    submission: Submission,
    ticket: Ticket,
    offer: Offer | None,
) -> NewTurn:
    message, decision = submission.message or Message(None, "", ()), submission.decision
    try:
        attachments = content_parts(message.files)
    except ConfigurationError:
        raise Refusal(415, "A file must be a PNG, JPEG, GIF or WebP image, or a PDF.") from None
    asked = ChatTurn(
        chat_id=submission.chat_id,
        session_id=session_id,
        text=message.text,
        files=message.files,
        approved=decision.approved if decision else None,
        answer_id=ticket.answer_id,
    )
    chat.attach(request, asked)
    context = call_user(functools.partial(chat.context, request)) if chat.context else None
    call = attrs.evolve(_call(chat, asked, context), attachments=attachments, decision=decision)
    _check_can_travel(call)
    outline = Outline(
        turn_id=ticket.turn_id,
        answer_id=ticket.answer_id,
        chat_id=submission.chat_id,
        run_id=submission.run_id,
        tokens=tokens_of(call),
        decided=PendingCall(offer.tool, None, decision.pending_id) if decision and offer else None,
        approved=bool(asked.approved),
        details=chat.options.details,
    )
    return NewTurn(
        keys=chat.keys(session_id),
        ticket=ticket,
        call=call,
        outline=outline,
        carried_over=offer.carried_over if offer else b"",
    )


def _call(chat: Chat, asked: ChatTurn, context: Any) -> Call:
    options: Any = dict(chat.run_options)
    return new_call(
        chat.agent,
        asked.text,
        session_id=asked.session_id,
        context=context,
        output_type=options.pop("output_type", None),
        via=options.pop("via", "auto"),
        tool_results=True,
        options=options,
    )


def _check_can_travel(call: Call) -> None:
    """Refuses now what the run would refuse after the response has begun."""
    try:
        RunStream(call)  # which checks the transport, and starts nothing
        for node, sent in uploads_to_nodes(call) if call.attachments else ():
            chains.doubt_chain(chains.key(node, sent.agent.name))
            limit = Deadline(LOCK_SECONDS / 2, None)
            if has_chain(node, sent.agent.name, limit, checked_later=False):
                check_for_chain(sent)
    except ConfigurationError as error:
        if not call.attachments:
            raise
        logger.warning("A chat refused an upload: %s", error)
        raise Refusal(422, "This chat cannot take files.") from None
