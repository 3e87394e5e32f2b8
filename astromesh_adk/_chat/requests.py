"""Reads the one thing that a browser may say: a new message, or a decision on a pending call."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

import attrs
import msgspec
from msgspec import Raw

from astromesh_adk._agent.attachments import from_base64
from astromesh_adk._agent.call import Decision
from astromesh_adk._browser.admission import Refusal
from astromesh_adk._core.json import DECODE_ERRORS

T = TypeVar("T")

MAX_BODY_BYTES = 12 * 2**20
MAX_UPLOAD_BYTES = 8 * 2**20
MAX_FILES = 10
MAX_TEXT_LENGTH = 100_000

_Id = Annotated[str, msgspec.Meta(min_length=1, max_length=200)]
_HALF_A_PAIR = re.compile(rb"\\ud(?:[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..\\ud)[c-f]..)", re.I)


@attrs.frozen
class Message:
    id: str | int | None
    text: str
    files: tuple[bytes, ...]
    regenerate: bool = False


@attrs.frozen
class Submission:
    """A POST's content. It has a message, a decision or both.

    Attributes:
        cancels: The decision is a rejection that also succeeds if the call no longer waits.
    """

    chat_id: str
    message: Message | None = None
    decision: Decision | None = None
    run_id: str | None = None
    cancels: bool = False


def is_json(content_type: str | None) -> bool:
    """A page of another site cannot send this type without the server's consent."""
    return (content_type or "").partition(";")[0].strip().lower() == "application/json"


def check_headers(content_type: str | None, content_length: str | None) -> None:
    if not is_json(content_type):
        raise Refusal(415, "The Content-Type must be application/json.")
    if content_length and content_length.isdecimal():
        check_size(int(content_length[:20]))


def check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise Refusal(413, f"The request is over the limit of {MAX_BODY_BYTES:,} bytes.")


def read_submission(protocol: str, body: bytes) -> Submission:
    check_size(len(body))
    try:
        submission = _READERS[protocol](_repaired(body))
    except DECODE_ERRORS as error:
        raise _malformed(protocol, str(error)[:150]) from None
    if not (submission.message or submission.decision):
        raise _malformed(protocol, "it has no message from the user")
    if "/" in submission.chat_id or submission.chat_id in (".", ".."):
        raise Refusal(400, "A chat's id is part of a URL, so it cannot hold '/' or be '.' or '..'.")
    return submission


def _repaired(body: bytes) -> bytes:
    """A page can cut an emoji in two. Its history would then spoil every later request."""
    body = body.replace(rb"\\", rb"\u005c")  # so that each backslash begins an escape
    return _HALF_A_PAIR.sub(rb"\\ufffd", body).removeprefix(b"\xef\xbb\xbf")


def _malformed(protocol: str, reason: str) -> Refusal:
    return Refusal(400, f'The request is not valid for protocol="{protocol}": {reason}.')


def _decode(data: bytes | Raw, kind: type[T]) -> T:
    return msgspec.json.decode(data, type=kind)


def _message(
    message_id: str | int | None, texts: list[str], files: list[str], regenerate: bool = False
) -> Message:
    """`files` are in base64."""
    text = "\n".join(texts)
    if len(text) > MAX_TEXT_LENGTH:
        raise Refusal(413, f"The message is over the limit of {MAX_TEXT_LENGTH:,} characters.")
    if not (text.strip() or files):
        raise Refusal(400, "The message is empty.")
    if len(files) > MAX_FILES:
        raise Refusal(413, f"The message is over the limit of {MAX_FILES} files.")
    uploads = tuple(map(from_base64, files))
    if sum(map(len, uploads)) > MAX_UPLOAD_BYTES:
        raise Refusal(413, f"The files are over the limit of {MAX_UPLOAD_BYTES:,} bytes.")
    return Message(message_id or None, text, uploads, regenerate)


def _not_uploaded() -> Refusal:
    return Refusal(400, "A file must be uploaded in base64. The server follows no link.")


def _data_of(url: str) -> str:
    header, _, data = url.partition(",")
    if header[:5].lower() != "data:" or header[-7:].lower() != ";base64":
        raise _not_uploaded()
    return data


# Our own format.


class _Approval(msgspec.Struct):
    id: _Id
    approved: bool


class _ChunksBody(msgspec.Struct):
    id: _Id
    message: str | None = None
    message_id: _Id | None = None
    files: list[str] = []
    approval: _Approval | None = None


def _read_chunks(data: bytes) -> Submission:
    body = _decode(data, _ChunksBody)
    message = decision = None
    if body.message is not None or body.files:
        message = _message(body.message_id, [body.message or ""], list(map(_data_of, body.files)))
    if body.approval:
        decision = Decision(body.approval.id, body.approval.approved)
    return Submission(body.id, message, decision)


# The AI SDK. The content of each message stays unread, unless it is the one that counts.


class _UiMessage(msgspec.Struct, gc=False):
    role: str
    id: str | int | None = None
    parts: Raw = Raw(b"[]")


class _UiPart(msgspec.Struct, gc=False):
    type: str
    text: str = ""
    url: str = ""
    state: str | None = None
    approval: Raw = Raw(b"null")


class _VercelBody(msgspec.Struct, rename="camel"):
    id: _Id
    messages: list[_UiMessage] = []
    message: _UiMessage | None = None  # from a page that sends only the last one
    trigger: str | None = None
    message_id: str | int | None = None


def _read_vercel(data: bytes) -> Submission:
    body = _decode(data, _VercelBody)
    newest_first = [body.message] if body.message else body.messages[::-1]
    regenerate = body.trigger == "regenerate-message"
    named = [m for m in newest_first if body.message_id and m.id == body.message_id]
    for answer in [] if regenerate else (named or newest_first)[:1]:
        parts = _decode(answer.parts, list[_UiPart]) if answer.role == "assistant" else []
        if responded := [part for part in parts if part.state == "approval-responded"]:
            approval = _decode(responded[-1].approval, _Approval)
            return Submission(body.id, decision=Decision(approval.id, approval.approved))
    if not (question := next((m for m in newest_first if m.role == "user"), None)):
        return Submission(body.id)
    parts = _decode(question.parts, list[_UiPart])
    texts = [part.text for part in parts if part.type == "text"]
    files = [_data_of(part.url) for part in parts if part.type == "file"]
    return Submission(body.id, _message(question.id, texts, files, regenerate))


# AG-UI.


class _AgUiMessage(msgspec.Struct, gc=False):
    role: str
    id: str | int | None = None
    content: Raw = Raw(b'""')


class _AgUiSource(msgspec.Struct, gc=False):
    type: str
    value: str


class _AgUiPart(msgspec.Struct, gc=False):
    type: str
    text: str = ""
    source: _AgUiSource | None = None
    data: str | None = None  # in the "binary" part of clients before 1.0


class _Verdict(msgspec.Struct, rename="camel"):
    approved: bool
    edited_args: Any = None


class _Resume(msgspec.Struct, rename="camel"):
    interrupt_id: _Id
    status: Literal["resolved", "cancelled"]
    payload: Raw = Raw(b"null")


class _AgUiBody(msgspec.Struct, rename="camel"):
    thread_id: _Id
    run_id: _Id | None = None
    messages: list[_AgUiMessage] = []
    resume: Annotated[list[_Resume], msgspec.Meta(max_length=1)] | None = None


def _read_ag_ui(data: bytes) -> Submission:
    body = _decode(data, _AgUiBody)
    message, decision, cancels = None, None, False
    for resume in body.resume or ():
        cancels = resume.status == "cancelled"
        decision = Decision(resume.interrupt_id, not cancels and _verdict(resume))
    # With a decision, a message can be new only if nothing follows it.
    candidates = body.messages[-1:] if decision else body.messages[::-1]
    if question := next((m for m in candidates if m.role == "user"), None):
        content: Any = msgspec.json.decode(question.content, type=str | list[_AgUiPart])
        parts = [_AgUiPart("text", content)] if isinstance(content, str) else content
        texts = [part.text for part in parts if part.type == "text"]
        files = [_upload(part) for part in parts if part.type != "text"]
        message = _message(question.id, texts, files)
    return Submission(body.thread_id, message, decision, body.run_id, cancels)


def _verdict(resume: _Resume) -> bool:
    verdict = _decode(resume.payload, _Verdict)
    if verdict.approved and verdict.edited_args is not None:
        raise Refusal(400, "A call can be approved only as it was shown, without edits.")
    return verdict.approved


def _upload(part: _AgUiPart) -> str:
    if source := part.source:
        return source.value if source.type == "data" else _data_of(source.value)
    if part.data is None:
        raise _not_uploaded()
    return part.data


_READERS: dict[str, Callable[[bytes], Submission]] = {
    "chunks": _read_chunks,
    "vercel": _read_vercel,
    "ag-ui": _read_ag_ui,
}
