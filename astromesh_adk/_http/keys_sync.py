# Generated from keys_async.py by scripts/make_sync.py. Do not edit.
"""Gives each attempt at a request the connection's current key."""

from collections.abc import Callable
from typing import Any, TypeVar

from astromesh_adk._concurrency.signals import raise_if_from_signal
from astromesh_adk._concurrency.tasks_threads import Returns
from astromesh_adk._concurrency.user_code_threads import call_user
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.endpoint import Endpoint, RotatingKey
from astromesh_adk._http.retries import MayRepeat
from astromesh_adk._http.retrying_sync import with_retries
from astromesh_adk.exceptions import ConfigurationError, RemoteError
from astromesh_node_api.types import Operation

T = TypeVar("T")


def with_current_key(
    attempt: Callable[[Endpoint], Returns[T]],
    endpoint: Endpoint,
    operation: Operation[Any],
    deadline: Deadline,
    may_repeat: MayRepeat | None = None,
) -> T:
    """Makes attempts as the retry rules allow, and starts once more if a refused key has changed.

    `attempt` is passed the endpoint whose headers hold the key to send.
    """
    rules = operation, deadline, endpoint.url, may_repeat
    if (key := endpoint.rotating_key) is None:
        return with_retries(lambda: attempt(endpoint), *rules)
    used, renewed = endpoint, None

    def attempt_with_key() -> T:
        nonlocal used, renewed
        used, renewed = renewed or _ask_for_key(endpoint, key), None
        return attempt(used)

    try:
        return with_retries(attempt_with_key, *rules)
    except RemoteError as error:
        # A 401 comes from a gateway, so the request was not carried out.
        if error.status != 401 or (renewed := _ask_for_key(endpoint, key)) is used:
            raise
    return with_retries(attempt_with_key, *rules)


def _ask_for_key(endpoint: Endpoint, key: RotatingKey) -> Endpoint:
    try:
        value = call_user(key.function)
    except Exception as error:
        raise_if_from_signal(error)
        # Its message could hold a credential.
        raise ConfigurationError(f"the api_key function raised {type(error).__name__}") from error
    return key.apply(endpoint, value)
