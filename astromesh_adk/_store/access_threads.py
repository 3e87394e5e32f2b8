"""Reaches a backend from the caller's thread."""

from collections.abc import Callable
from typing import TypeVar

from astromesh_adk._concurrency.tasks_threads import Signal

T = TypeVar("T")


def over_network(job: Callable[[], T]) -> T:
    return job()


class Alarm:
    """Lets any thread wake one waiter."""

    def __init__(self) -> None:
        self._signal = Signal()
        self._rung = False

    def ring(self) -> None:
        self._rung = True
        self._signal.notify()

    def wait(self, seconds: float) -> None:
        self._signal.wait_until(lambda: self._rung, seconds)
        self._rung = False
