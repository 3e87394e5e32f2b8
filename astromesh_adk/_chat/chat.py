"""A chat endpoint's settings, and what it decides to do about a request."""

import contextvars
import uuid
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeAlias

import attrs

from astromesh_adk._agent.call import Call, RunOptions
from astromesh_adk._agent.definition import Definition
from astromesh_adk._browser.options import ResponseOptions, check_function
from astromesh_adk._browser.protocols.encoder import Outline
from astromesh_adk._chat.records import ChatKeys, Ticket, digest
from astromesh_adk._core.checks import check_timeout
from astromesh_adk.exceptions import ConfigurationError

Owner: TypeAlias = str | int | uuid.UUID | None
OwnerOf: TypeAlias = Callable[[Any], Owner | Awaitable[Owner]]
# The owner, and then what the URL's prefix captured, such as an organization.
Identity: TypeAlias = tuple[str, ...]
Context: TypeAlias = Mapping[str, Any] | None
ContextOf: TypeAlias = Callable[[Any], Context | Awaitable[Context]]

_RUN_OPTIONS = {"via", "output_type", *RunOptions.__annotations__} - {"attachments"}


@attrs.frozen(kw_only=True)
class ChatTurn:
    """What the browser asked for. `context`, `on_result` and `on_error` find it on the request.

    Attributes:
        chat_id: The browser's name for the chat. Two owners can choose the same one.
        session_id: The conversation's id, made from the owner, the agent and `chat_id`.
        text: The user's message. It is empty for a decision on a pending call.
        files: The content of each uploaded file.
        approved: True or False for a decision on a pending call, and None for a message.
        answer_id: The id under which the browser gets the answer. Save the answer under it.
    """

    chat_id: str
    session_id: str
    text: str
    files: tuple[bytes, ...] = attrs.field(repr=False)
    approved: bool | None
    answer_id: str


@attrs.frozen
class Chat:
    """The settings of one set of endpoints.

    Attributes:
        attach: Puts a `ChatTurn` on the framework's request.
    """

    agent: Definition
    options: ResponseOptions
    owner: OwnerOf
    context: ContextOf | None
    run_options: dict[str, Any]
    attach: Callable[[Any, ChatTurn], None]

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.agent, Definition):
            raise ConfigurationError(f"A chat needs an agent or a team, not {self.agent!r}")
        if self.owner is None:
            raise ConfigurationError("owner must be a function that says who a request is from")
        check_function(self.owner, "owner")
        check_function(self.context, "context")
        if unknown := self.run_options.keys() - _RUN_OPTIONS:
            raise ConfigurationError(f"A chat has no option {', '.join(sorted(unknown))}")
        check_timeout(self.run_options.get("timeout"))

    def session_id(self, identity: Identity, chat_id: str) -> str:
        """Has the agent in it, as a node's agents share the memory of one session id."""
        return digest(*identity, self.agent.name, chat_id)

    def keys(self, session_id: str) -> ChatKeys:
        return ChatKeys(session_id, self.options.protocol)


@attrs.frozen
class Replay:
    """Send a turn that another request began, from this byte on."""

    keys: ChatKeys
    ticket: Ticket
    start: int


@attrs.frozen(kw_only=True)
class NewTurn:
    """Run this call. The chat's lock is held for it."""

    keys: ChatKeys
    ticket: Ticket
    call: Call
    outline: Outline
    carried_over: bytes
    variables: contextvars.Context = attrs.Factory(contextvars.copy_context)


@attrs.frozen
class Dismissal:
    """Send an empty turn. An AG-UI client accepts no message until one clears its interrupt."""

    outline: Outline


Reply: TypeAlias = NewTurn | Replay | Dismissal
