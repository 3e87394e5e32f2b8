"""The local runtime's settings and memory."""

from __future__ import annotations

import os
import threading
from collections import OrderedDict, deque
from typing import TYPE_CHECKING, Any, Literal

from astromesh_adk._agent.definition import Definition, identity
from astromesh_adk._core.checks import require_positive
from astromesh_adk._core.endpoint import (
    ConnectionOptions,
    new_endpoint,
)
from astromesh_adk._core.limits import DEFAULT_MAX_BYTES

if TYPE_CHECKING:
    from ssl import SSLContext


class LocalRuntime:
    """Runs agents in this process. Pass one as `runtime=` to run locally despite a connection.

    It keeps the history of agents that have `memory="in_memory"`, and serves both modes.

    Args:
        max_turns: How many exchanges a session keeps; the oldest go first.
        max_sessions: How many sessions are kept; the least recently used goes first.
        verify, proxy, max_bytes: As on `connect`, for the calls to models.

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
        self._sessions: OrderedDict[tuple[object, str], deque[tuple[Any, Any]]] = OrderedDict()
        self._lock = threading.Lock()

    def recall(self, agent: Definition, session_id: str) -> list[tuple[Any, Any]]:
        with self._lock:
            return list(self._sessions.get((identity(agent), session_id), ()))

    def remember(self, agent: Definition, session_id: str, query: Any, answer: Any) -> None:
        key = identity(agent), session_id
        with self._lock:
            self._sessions.setdefault(key, deque(maxlen=self._max_turns)).append((query, answer))
            self._sessions.move_to_end(key)
            if len(self._sessions) > self._max_sessions:
                self._sessions.popitem(last=False)
