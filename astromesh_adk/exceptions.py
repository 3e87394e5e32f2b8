"""The errors that astromesh_adk raises. Each exception pickles, and none holds a key."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from astromesh_adk._core.results import RunResult

__all__ = [
    "ADKError",
    "AgentNotFoundError",
    "ConfigurationError",
    "ConnectionLostError",
    "ModelError",
    "OutputError",
    "RemoteError",
    "RemoteTimeoutError",
    "RemoteUnavailableError",
    "ToolError",
]


class ADKError(Exception):
    """The base of every error that this package raises.

    Attributes:
        result: What there is of a run that started and did not finish, or else None.
    """

    result: RunResult | None = None


class ConfigurationError(ADKError, ValueError):
    """A bad URL, key, name, argument or definition. Nothing was sent."""


class RemoteError(ADKError):
    """A call to a node failed.

    Attributes:
        status: The HTTP status, if there was one.
        detail: The node's own account: text, a dict or a list. Secrets are masked.
        url: The node's base URL.
        retry_after: The seconds that the server asked to wait, if it did.
    """

    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        detail: Any = None,
        url: str | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.detail = detail
        self.url = url
        self.retry_after = retry_after


class AgentNotFoundError(RemoteError):
    """The node has no deployed agent of that name, or said 404 to a run for another reason."""


class RemoteUnavailableError(RemoteError):
    """The node could not be reached. Nothing was sent, so it is safe to try again."""


class ConnectionLostError(RemoteError):
    """The request was sent and the connection then failed. The run may have happened."""


class RemoteTimeoutError(RemoteError, TimeoutError):
    """The call's deadline passed, or the node's own limit did. The run may still finish."""


class ModelError(ADKError):
    """A run got no whole answer from its model, or ran out of iterations.

    Attributes:
        status: The provider's HTTP status, if there was one.
        detail: The provider's own account, with the key masked. For a reply that was broken off,
            a dict with the partial `text`.
        retry_after: The seconds that the provider asked to wait, if it did.
    """

    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        detail: Any = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.status = status
        self.detail = detail


class OutputError(ADKError):
    """A run finished, but its output does not fit `output_type`.

    Attributes:
        result: The finished run, with its answer and cost.
        reason: Why it does not fit.
    """

    result: RunResult

    def __init__(self, message: str, result: RunResult, reason: str) -> None:
        super().__init__(message)
        self.result = result
        self.reason = reason

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.result, self.reason), self.__dict__


class ToolError(ADKError):
    """Raise this in a tool to tell the model why the call failed.

    The model reads its message. Of any other exception, it learns only the class.
    """


if not TYPE_CHECKING:

    def __getattr__(name):
        if name.startswith("__"):
            raise AttributeError(name)
        from astromesh_adk._core.lacking import missing_name

        raise missing_name(__name__, name)
