"""What every protocol does: turn one run's events into server-sent events."""

import abc
from typing import ClassVar

import attrs

from astromesh_adk._core.chunks import Chunk
from astromesh_adk._core.ids import new_id
from astromesh_adk._core.results import PendingCall, RunResult, StreamEvent
from astromesh_adk.exceptions import ADKError, ConfigurationError, RemoteUnavailableError


@attrs.frozen(kw_only=True)
class Tokens:
    """What a stream's tokens are. By default nothing is known, so none is shown as the answer.

    Attributes:
        live: The speakers whose tokens are text to show as they come. None is a lone agent.
        whole: Each token is a node's whole model reply, which may be a plan or a draft.
        interleaved: Several members speak at once.
    """

    live: tuple[str | None, ...] = ()
    whole: bool = False
    interleaved: bool = False


@attrs.frozen(kw_only=True)
class Outline:
    """What an encoder knows of a turn before its first event.

    Attributes:
        turn_id: Makes the ids of the turn's parts unique in the chat.
        answer_id: The id of the assistant's message.
        chat_id: The browser's name for the chat.
        run_id: The browser's name for this request, in a protocol that has one.
        decided: The pending call that this turn approves or rejects.
        details: Whether tools' arguments and output, and the run's cost, are shown.
    """

    turn_id: str = attrs.Factory(new_id)
    answer_id: str = attrs.Factory(lambda self: self.turn_id, takes_self=True)
    chat_id: str | None = None
    run_id: str | None = None
    tokens: Tokens = Tokens()
    decided: PendingCall | None = None
    approved: bool = False
    details: bool = False


@attrs.frozen(kw_only=True)
class Failure:
    """What a browser learns of a run that gave no answer.

    Attributes:
        stopped: The run was ended on purpose.
        decision_stands: The turn's decision was taken, so it cannot be sent again.
        pending: A call that waits for approval even so.
    """

    stopped: bool = False
    decision_stands: bool = False
    pending: PendingCall | None = None

    @classmethod
    def of(cls, error: Exception, stopped: bool = False) -> "Failure":
        result = error.result if isinstance(error, ADKError) else None
        # These two kinds are raised before a decision is taken, though a team's has a result.
        if result is None or isinstance(error, ConfigurationError | RemoteUnavailableError):
            return cls()
        return cls(stopped=stopped, decision_stands=True, pending=result.pending)


class Encoder(abc.ABC):
    """Each method returns whole events, or nothing. A turn ends with `finish` or with `fail`."""

    headers: ClassVar[dict[str, str]] = {}

    def __init__(self, outline: Outline) -> None:
        self.outline = outline

    def open(self) -> str:
        # The id makes even the earliest reconnect send Last-Event-ID. Firefox forgets an id that
        # comes without data.
        return f"id: start\n{self._first_event()}"

    @abc.abstractmethod
    def _first_event(self) -> str: ...

    @abc.abstractmethod
    def event(self, event: StreamEvent) -> str:
        """Encodes any event but `done`."""

    @abc.abstractmethod
    def chunk(self, chunk: Chunk) -> str:
        """Encodes a chunk of a stream that the user made."""

    @abc.abstractmethod
    def finish(self, result: RunResult) -> str: ...

    @abc.abstractmethod
    def fail(self, failure: Failure) -> str: ...

    def fail_after(self, events: int) -> str:
        """Ends a turn of which another process encoded this many events, and then died."""
        return self.fail(Failure())

    @staticmethod
    def carried_over(turn: bytes) -> bytes:
        """Returns what a replay of the next turn must repeat, if that turn decides on a call."""
        return b""
