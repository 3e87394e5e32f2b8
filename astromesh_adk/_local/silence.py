"""The limit on how long a model may stay silent."""

import math
import time

from astromesh_adk._core.deadline import DEFAULT_TIMEOUT, Deadline
from astromesh_adk._local.providers import Model
from astromesh_adk.exceptions import RemoteError


class SilenceLimit(Deadline):
    """A deadline for one request, which moves whenever the model is heard from.

    It is the model's `timeout`. Until its output begins, a model that has a fallback gets at most
    half of the time that the run has left, so that the fallback gets the other half.
    """

    def __init__(self, model: Model, has_fallback: bool, run: Deadline) -> None:
        self._timeout = model.timeout or math.inf
        left = DEFAULT_TIMEOUT if run.seconds == math.inf else run.left()
        share = left / 2 if has_fallback else math.inf
        super().__init__(min(self._timeout, share), model.endpoint)
        self._run = run
        self._restarted = 0.0

    @property
    def ends(self) -> float:
        return min(max(super().ends, self._restarted + self.seconds), self._run.ends)

    def restart(self, after: float = 0.0) -> None:
        self._restarted = time.monotonic() + after

    def output_began(self) -> None:
        """No fallback can take over now, so there is no time to keep for one."""
        self.seconds = self._timeout

    def error(self) -> RemoteError:
        if self._run.left() <= 0:
            return self._run.error()
        return RemoteError(f"{self.url} sent nothing for {self.seconds:.3g} s.", url=self.url)
