"""The local runtime's settings and memory."""

from __future__ import annotations

import os
import threading
from collections import OrderedDict, deque
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from astromesh_adk._agent.definition import Definition, identity
from astromesh_adk._core.checks import require_positive
from astromesh_adk._core.endpoint import (
    ConnectionOptions,
    new_endpoint,
)
from astromesh_adk._core.limits import DEFAULT_MAX_BYTES

if TYPE_CHECKING:
    from ssl import SSLContext

_MAX_CHARACTERS = 2**30  # of all sessions together, since a question can hold images


class LocalRuntime:
    """Runs agents in this process. Pass one as `runtime=` to run locally despite a connection.

    It keeps the history of agents that have `memory="in_memory"`, and serves both modes.

    Args:
        max_turns: How many exchanges a session keeps; the oldest go first.
        max_sessions: How many sessions are kept; the least recently used goes first.
        verify: Which certificates to trust in calls to models, as on `connect`.
        proxy: The proxy for calls to models, as on `connect`.
        max_bytes: The limit for a reply from a model, as on `connect`.

    Raises:
        ConfigurationError: An argument is not valid.
    """

    def __init__(
        self,
        *,
        max_turns: int = 50,
        max_sessions: int = 10_000,
        verify: bool | str | os.PathLike[str] | SSLContext = True,
        proxy: str | Literal[False] | None = None,
        max_bytes: int = DEFAULT_MAX_BYTES,
    ) -> None:
        require_positive(max_turns, "max_turns")
        require_positive(max_sessions, "max_sessions")
        checked = new_endpoint("", {}, verify=verify, proxy=proxy, max_bytes=max_bytes)
        self.options = ConnectionOptions(
            verify=checked.verify, proxy=checked.proxy, max_bytes=max_bytes
        )
        self.memory = Memory(max_turns, max_sessions)


class Memory:
    """Questions and answers, for each agent and session."""

    def __init__(self, max_turns: int, max_sessions: int) -> None:
        self._max_turns = max_turns
        self._max_sessions = max_sessions
        self._sessions: OrderedDict[tuple[object, str], deque[_Turn]] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def recall(self, agent: Definition, session_id: str) -> list[tuple[Any, Any]]:
        key = identity(agent), session_id
        with self._lock:
            return [(turn.query, turn.answer) for turn in self._sessions.get(key, ())]

    def remember(self, agent: Definition, session_id: str, query: Any, answer: Any) -> None:
        key, turn = (identity(agent), session_id), _Turn(query, answer, len(f"{query}{answer}"))
        with self._lock:
            turns = self._sessions.setdefault(key, deque())
            self._sessions.move_to_end(key)
            turns.append(turn)
            self._size += turn.size
            if len(turns) > self._max_turns:
                self._size -= turns.popleft().size
            while len(self._sessions) > self._max_sessions or self._size > _MAX_CHARACTERS:
                oldest = next(iter(self._sessions))
                self._size -= self._sessions[oldest].popleft().size
                if not self._sessions[oldest]:
                    del self._sessions[oldest]


class _Turn(NamedTuple):
    query: Any
    answer: Any
    size: int
