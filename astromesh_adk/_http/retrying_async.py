"""Repeats an attempt for as long as the retry rules allow."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar

from astromesh_adk._concurrency.tasks_asyncio import Returns, sleep
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._http.retries import retry_delay
from astromesh_adk.exceptions import RemoteError
from astromesh_node_api.types import Operation

T = TypeVar("T")

logger = logging.getLogger("astromesh_adk")


async def with_retries(
    attempt: Callable[[], Returns[T]], operation: Operation[Any], deadline: Deadline
) -> T:
    retries, started = 0, deadline.elapsed()
    while True:
        try:
            return await attempt()
        except RemoteError as error:
            spent = deadline.elapsed() - started
            delay = retry_delay(error, operation.method, retries, spent, deadline)
            failure = operation.method, operation.path, error.status or type(error).__name__
            if delay is None:
                logger.debug("%s %s failed: %s", *failure)
                raise
        logger.debug("%s %s failed: %s; retrying in %.2f s", *failure, delay)
        await sleep(delay)
        retries += 1
