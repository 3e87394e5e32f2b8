"""Follows a run's requests, to know whether it may have started."""

import threading
from collections.abc import Callable
from typing import Any

from astromesh_adk._agent.call import Call
from astromesh_adk._agent.fakes import FakeAgents
from astromesh_adk._batch.failures import was_turned_away
from astromesh_adk._batch.participants import starts_with_a_request
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._http.retries import Attempts, MayRepeat
from astromesh_adk.exceptions import ConfigurationError, RemoteError
from astromesh_node_api.types import Operation


class Delivery:
    """Counts the requests of a run that may have had an effect.

    `on_change` is called with True before the run can have any effect, and with False when it
    turns out to have had none. If it raises, nothing is sent.

    Attributes:
        traces_seen: The ids of the node's traces of earlier tries.
    """

    def __init__(self, call: Call, on_change: Callable[[bool], None] | None = None) -> None:
        self.call = call
        self.traces_seen: set[str] = set()
        self._on_change = on_change
        self._count = 0
        self._lock = threading.Lock()  # a parallel team's members share it

    @property
    def may_have_started(self) -> bool:
        return self._count > 0

    def begin(self) -> None:
        """Call this before the run. A handler can act before any request goes out."""
        if not starts_with_a_request(self.call):
            self.add()

    def failed(self, error: BaseException) -> None:
        """Call this with what the run raised. A fake makes no requests, so its error has to say."""
        call = self.call
        is_one_fake = isinstance(call.target, FakeAgents) and call.agent.name in call.target.answers
        if is_one_fake and was_turned_away(error, [call.agent.name]):
            self.take_back()

    def add(self) -> None:
        with self._lock:
            if not self._count and self._on_change:
                self._on_change(True)
            self._count += 1

    def take_back(self) -> None:
        with self._lock:
            self._count -= 1
            if not self._count and self._on_change:
                self._on_change(False)


class FollowedAttempts(Attempts):
    """The usual retry rules, with each attempt reported to a `Delivery`."""

    def __init__(
        self,
        delivery: Delivery,
        url: str,
        operation: Operation[Any],
        deadline: Deadline,
        may_repeat: MayRepeat | None,
    ) -> None:
        super().__init__(url, operation, deadline, may_repeat)
        self._delivery = delivery
        # A GET changes nothing, unless it opens the WebSocket that a query then goes out on.
        only_reads = operation.method in ("GET", "OPTIONS")
        self._has_effect = not only_reads or operation.path.startswith("/v1/ws/")

    def wait_for_turn(self) -> float:
        if self._has_effect:
            self._delivery.add()
        return 0.0

    def abandoned(self, error: BaseException) -> None:
        if self._has_effect and isinstance(error, ConfigurationError):
            self._delivery.take_back()

    def failed(self, error: RemoteError, seconds: float) -> float | None:
        asked = self._operation.path_params.values()
        if self._has_effect and (self._may_repeat or was_turned_away(error, asked)):
            self._delivery.take_back()
        return super().failed(error, seconds)
