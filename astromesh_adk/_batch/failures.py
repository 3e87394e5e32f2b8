"""What a failure says about its own run, and about the other items."""

import re
import signal
import time
import traceback
from collections.abc import Iterable
from typing import TypeVar

from astromesh_adk._batch.rules import Outcome
from astromesh_adk._core.partial import partial_run
from astromesh_adk._core.results import RunResult
from astromesh_adk._http import retries
from astromesh_adk.exceptions import (
    ADKError,
    AgentNotFoundError,
    ModelError,
    RemoteError,
    RemoteUnavailableError,
)

E = TypeVar("E", bound=ADKError)

_SAME_FAILURES = 3
_FORBIDDEN_FROM_THE_START = 50  # a firewall also says 403, to the content of a single item
# How a node quotes a 429 from its own client, from httpx and from LiteLLM.
_PROVIDERS_429 = re.compile(
    r"Last error: (?:Provider returned 429|Client error '429|litellm\.RateLimitError)"
)


class Evidence:
    """Decides from the outcomes so far whether every further item would fail.

    Attributes:
        suspect: Set while the latest outcomes are all failures that do not depend on the item.
            Unless a run that is still in flight ends otherwise, the batch stops.
    """

    def __init__(self, agent_names: list[str]) -> None:
        self.suspect: ADKError | None = None
        self._agent_names = agent_names
        self._in_a_row = 0
        self._no_model_since: float | None = None
        self._key_has_worked = False

    def note(self, outcome: Outcome, server_is_lost: bool) -> None:
        now = time.monotonic()
        since = self._no_model_since = (self._no_model_since or now) if _no_model(outcome) else None
        # A chain or a WebSocket reports this after a request that the pacer saw succeed.
        has_lasted = since is not None and now - since > retries.PATIENCE
        needed = _SAME_FAILURES if has_lasted else self._needed_in_a_row(outcome, server_is_lost)
        self._in_a_row = self._in_a_row + 1 if needed else 0
        self._key_has_worked |= isinstance(outcome, RunResult)
        is_enough = needed and self._in_a_row >= needed
        self.suspect = outcome if is_enough and isinstance(outcome, ADKError) else None

    def _needed_in_a_row(self, outcome: Outcome, server_is_lost: bool) -> int:
        """Returns how many such failures are evidence, or 0 if they say nothing about the rest."""
        if not isinstance(outcome, RemoteError | ModelError):
            return 0
        if outcome.status == 403 and not self._key_has_worked:
            return _FORBIDDEN_FROM_THE_START
        is_general = was_turned_away(outcome, self._agent_names)
        return _SAME_FAILURES if is_general or (server_is_lost and is_down(outcome)) else 0


def was_turned_away(error: BaseException, agent_names: Iterable[str]) -> bool:
    """Whether the request behind this error is known not to have been carried out."""
    if not isinstance(error, RemoteError | ModelError):
        return False
    return (
        isinstance(error, RemoteUnavailableError)
        or isinstance(error.__cause__, RemoteUnavailableError)
        or error.status in (401, 407, 429)
        or (isinstance(error, AgentNotFoundError) and _is_missing(agent_names, error.detail))
    )


def _is_missing(agent_names: Iterable[str], detail: object) -> bool:
    # The node also says 404 for what fails inside a single run, such as a sub-agent.
    text = str(detail or "not found")
    if text.startswith("Agent '"):
        return any(text == f"Agent '{name}' not found" for name in agent_names)
    return text.lower() == "not found" or text.lstrip().startswith("<")


def is_locked(error: object) -> bool:
    """After three model failures in a row, the node refuses that agent's runs for a minute."""
    detail = error.detail if isinstance(error, RemoteError) else None
    if isinstance(detail, dict):
        return detail.get("error") == "model_no_eligible_provider"
    return "No model provider is eligible" in str(detail)  # a chain or a WebSocket has no code


def is_providers_limit(error: object) -> bool:
    """Whether a node's model provider said 429, which the node reports as a 502."""
    return isinstance(error, RemoteError) and bool(_PROVIDERS_429.search(str(error)))


def is_node_busy(error: object) -> bool:
    """Whether a node took a run, and then had no model for it for the time being."""
    return is_locked(error) or is_providers_limit(error)


def _no_model(error: object) -> bool:
    all_failed = isinstance(error, RemoteError) and "All model providers failed" in str(error)
    return all_failed or is_locked(error)


def is_down(error: RemoteError | ModelError) -> bool:
    """Whether a gateway found no node, a node found no model, or a provider is overloaded."""
    return error.status in (502, 503, 529)


def is_temporary(error: ADKError) -> bool:
    """Whether the same request could succeed later."""
    if not isinstance(error, RemoteError | ModelError):
        return False
    return not error.status or error.status >= 500 or error.status in (408, 429)


def not_sent(cause: E, reason: str) -> E:
    """Returns an error of the same kind as `cause`, for an item that stayed here."""
    error = type(cause)(f"Not sent, because {reason}")
    if isinstance(cause, RemoteError | ModelError):
        vars(error).update(vars(cause), result=None)
    return error


def as_item_error(error: Exception | SystemExit) -> ADKError:
    """Returns what a run raised as that item's outcome."""
    if isinstance(error, ADKError):
        # A traceback would keep the whole request alive, for each of many failures.
        return error.with_traceback(None)
    if isinstance(error, SystemExit) and _came_from_a_signal(error):
        raise error
    wrapped = ADKError(f"The agent's own code raised {type(error).__name__}: {error}")
    wrapped.__cause__ = error
    wrapped.result = partial_run(error)
    return wrapped


def _came_from_a_signal(error: BaseException) -> bool:
    """Under asyncio, a signal handler's `sys.exit` surfaces in whichever task was running."""
    handlers = [getattr(signal.getsignal(number), "__code__", None) for number in signal.Signals]
    return any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__))
