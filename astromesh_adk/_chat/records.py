"""What a chat keeps in the store, under which keys, and for how long.

A turn's events are one run of bytes, cut into pages. Its worker rewrites the last page as it grows,
and holds the chat's lock, which lapses unless it is renewed. So a reader that finds neither the
last page nor the lock knows that the worker has died.
"""

import hashlib

import msgspec

from astromesh_adk._core.pending import Stored, read_stored

LOCK_SECONDS = 10.0
PAGE_SECONDS = 120.0
MESSAGE_SECONDS = 3600.0

PAGE_BYTES = 32 * 2**10
# The first byte of a page.
MORE, LAST = b"+", b"."


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(parts)).hexdigest()[:32]


class Ticket(msgspec.Struct, frozen=True):
    """Finds a turn's events.

    Attributes:
        submission: The digest of the message or decision that began the turn.
        start: Where the turn's own events begin. Those before are carried over from the last turn.
    """

    turn_id: str
    answer_id: str
    protocol: str
    submission: str
    start: int = 0

    def pack(self) -> bytes:
        return msgspec.json.encode(self)

    def page(self, number: int) -> str:
        return f"turn:{self.turn_id}:{number}"

    @property
    def stop(self) -> str:
        """The key that asks the turn's worker to stop."""
        return f"turn:{self.turn_id}:stop"


def read_ticket(stored: bytes | None) -> Ticket | None:
    return None if stored is None else msgspec.json.decode(stored, type=Ticket)


class Offer(Stored):
    """A pending call as it was shown. The call itself is kept, and taken, by the approvals."""

    tool: str
    answer_id: str
    carried_over: bytes

    def pack(self) -> bytes:
        return msgspec.json.encode(self)


def read_offer(stored: bytes | None) -> Offer | None:
    return None if stored is None else read_stored(stored, Offer)


class ChatKeys:
    def __init__(self, session_id: str, protocol: str) -> None:
        # One lock for all protocols, as they share the conversation.
        self.lock = f"chat:{session_id}:lock"
        self._prefix = f"chat:{session_id}:{protocol}"
        self.latest = f"{self._prefix}:latest"

    def submission(self, submission: str) -> str:
        return f"{self._prefix}:seen:{submission}"

    def offer(self, pending_id: str) -> str:
        return f"{self._prefix}:offer:{digest(pending_id)}"
