"""The calls that wait for a person, as the store keeps them."""

from typing import Any

import msgspec

from astromesh_adk._core.pending import NotPendingError as NotPendingError
from astromesh_adk._core.pending import Stored, store_key

LIFETIME = 24 * 3600
ID_PREFIX = "app-"


class WaitingCall(msgspec.Struct, omit_defaults=True):
    """A call that has not been answered.

    Attributes:
        agent: The name of the agent that has the tool.
        held_as: Its own id, if a node's gate or a team holds it, and we only keep its turn.
        session: Where that is, if not in the record's own session.
    """

    agent: str
    tool: str
    arguments: dict[str, Any] | None
    held_as: str | None = None
    session: str | None = None

    @property
    def at_own_gate(self) -> bool:
        return self.held_as is not None and self.session is None


class AnsweredCall(msgspec.Struct):
    """`outcome` is a sentence for the model."""

    call: WaitingCall
    outcome: str


class Record(Stored, kw_only=True):
    """What is left of one request.

    Attributes:
        context: As `typed_json` packs it.
        waiting: The first is the call that was shown.
        made: The calls that needed no approval and have run, described for the model.
        last_reply: The start of what the agent said last.
    """

    query: str
    context: dict[str, Any] | None
    on_node: bool
    waiting: list[WaitingCall] = []
    answered: list[AnsweredCall] = []
    made: list[str] = []
    last_reply: str = ""


def is_app_call(pending_id: str | None) -> bool:
    return (pending_id or "").startswith(ID_PREFIX)


def record_key(agent: str, session_id: str, pending_id: str | None) -> str:
    """An id alone finds nothing: it has to come with its own agent and session."""
    return store_key("pending", agent, session_id, pending_id)


def not_pending(shared_store: bool) -> NotPendingError:
    message = (
        "This call is not pending, so nothing ran now. It has been answered already, has expired, "
        "or belongs to another agent or session."
    )
    if not shared_store:
        message += " If another process made it, set ASTROMESH_STORE to a store that both share."
    return NotPendingError(message)
