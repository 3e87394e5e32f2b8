"""Repeats an attempt for as long as the retry rules allow."""

import logging
import time
from collections.abc import Callable
from typing import Any, TypeVar

from astromesh_adk._concurrency.tasks_asyncio import Returns, sleep
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._http.retries import MayRepeat, retry_rules
from astromesh_adk.exceptions import RemoteError
from astromesh_node_api.types import Operation

T = TypeVar("T")

logger = logging.getLogger("astromesh_adk")


async def with_retries(
    attempt: Callable[[], Returns[T]],
    operation: Operation[Any],
    deadline: Deadline,
    url: str,
    may_repeat: MayRepeat | None = None,
) -> T:
    """Returns the value of the first attempt that succeeds. `url` is the server's base URL."""
    attempts = retry_rules.get()(url, operation, deadline, may_repeat)
    while True:
        while wait := attempts.wait_for_turn():
            await sleep(wait)
        started = time.monotonic()
        try:
            value = await attempt()
        except RemoteError as error:
            delay = attempts.failed(error, time.monotonic() - started)
            failure = operation.method, operation.path, error.status or type(error).__name__
            if delay is None:
                logger.debug("%s %s failed: %s", *failure)
                raise
        except BaseException as error:
            attempts.abandoned(error)
            raise
        else:
            attempts.succeeded()
            return value
        logger.debug("%s %s failed: %s; retrying in %.2f s", *failure, delay)
        await sleep(delay)
