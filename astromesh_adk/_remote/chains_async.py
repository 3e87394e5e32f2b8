"""Asks a node whether an agent has a chain, without ever failing the call that wants to know."""

import functools
import logging
from collections.abc import Hashable

from astromesh_adk._concurrency.tasks_asyncio import Signal, Worker, sleep, within
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._http.retries import Attempts, retry_rules
from astromesh_adk._http.tcp_asyncio import current_pools
from astromesh_adk._remote import chains
from astromesh_adk._remote.lookups_async import LOOK_UP_SECONDS, is_refusal, look_up
from astromesh_adk.exceptions import ADKError, RemoteError, RemoteTimeoutError
from astromesh_node_api.api.agents import get_chain
from astromesh_node_api.api.system import get_health

logger = logging.getLogger("astromesh_adk")

_HEALTH_SECONDS = 2.0

# The look-ups under way, so that a thousand streams that start together make one.
_asking: dict[Hashable, Signal] = {}


async def has_chain(
    endpoint: Endpoint, agent: str, deadline: Deadline, *, checked_later: bool
) -> bool | None:
    """Returns None if the node cannot tell just now.

    With `checked_later`, a warm call goes ahead on an old "no" while that is being renewed.
    """
    key = chains.key(endpoint, agent)
    known = chains.recall(key)
    goes_ahead = checked_later and known and not known.has_chain and chains.is_warm(endpoint)
    if known is None or (known.is_old() and not goes_ahead):
        await _wait_for_answer(endpoint, agent, deadline)
        known = chains.recall(key)
        return known.has_chain if known and (known.has_chain or not known.is_old()) else None
    if checked_later and known.is_due_for_refresh():
        Worker(functools.partial(_refresh, endpoint, agent))
    return known.has_chain


async def is_deaf(endpoint: Endpoint) -> bool:
    """Returns whether the node has answered neither a look-up nor, just now, a health check.

    Over HTTP, such a node would pass for one that is at work on the run, until the deadline.
    """
    if endpoint.url not in chains.silent_nodes:
        return False
    try:
        async with within(Deadline(_HEALTH_SECONDS, endpoint.url)):
            await look_up(endpoint, get_health.build(), may_repeat=lambda error: False)
    except RemoteError as error:
        if isinstance(error, RemoteTimeoutError):
            return True
    chains.silent_nodes.discard(endpoint.url)
    return False


async def has_gained_chain(endpoint: Endpoint, agent: str, deadline: Deadline) -> bool:
    """Returns whether a run that took the WebSocket should not have."""
    key = chains.key(endpoint, agent)
    known = chains.recall(key)
    if known is None and endpoint.url in chains.silent_nodes:  # but it has answered now
        await _wait_for_answer(endpoint, agent, deadline)
        if (known := chains.recall(key)) is None:
            chains.remember(key, False)  # a gateway lets only the WebSocket through
    elif known and known.is_old() and known.has_chain is False:
        await _wait_for_answer(endpoint, agent, deadline)
        known = chains.recall(key)
    return bool(known and known.has_chain)


async def _wait_for_answer(endpoint: Endpoint, agent: str, deadline: Deadline) -> None:
    """A worker asks, so that what it raises cannot be confused with a signal handler's error."""
    ended, changed = list[bool](), Signal()

    async def ask() -> None:
        try:
            await _ask_once(endpoint, agent)
        finally:
            ended.append(True)
            changed.notify()

    worker = Worker(ask)
    try:
        await changed.wait_until(lambda: ended, deadline.left() / 2)  # the rest is for the run
    finally:
        if not ended:
            worker.cancel()


async def _refresh(endpoint: Endpoint, agent: str) -> None:
    await sleep(0.05)  # so that the call that started this gets the warm connection
    await _ask_once(endpoint, agent)


async def _ask_once(endpoint: Endpoint, agent: str) -> None:
    key = chains.key(endpoint, agent)
    # Only calls that share a pool can wait for each other.
    scope, done = (key, await current_pools()), Signal()
    if (first := _asking.setdefault(scope, done)) is not done:
        await first.wait_until(lambda: _asking.get(scope) is not first, LOOK_UP_SECONDS)
        return
    try:
        if (known := chains.recall(key)) is None or known.is_due_for_refresh():
            chains.remember(key, await _ask(endpoint, agent, known and known.has_chain))
    except ADKError:  # which the run itself will report, if it lasts
        if known and known.is_old() and not known.has_chain:
            chains.forget(key)
    finally:
        del _asking[scope]
        done.notify()


async def _ask(endpoint: Endpoint, agent: str, before: bool | None) -> bool | None:
    """Returns the node's answer. If a gateway or a mock is in the way, `before` still stands."""
    retry_rules.set(Attempts)  # or a batch would count this request as one of its runs
    try:
        await look_up(endpoint, get_chain.build(agent), may_repeat=lambda error: False)
    except RemoteTimeoutError:
        chains.silent_nodes.add(endpoint.url)
        raise
    except RemoteError as error:
        if "does not declare spec.chain" in str(error.detail):
            return False
        if not is_refusal(error):
            raise
        # A node that is older than chains has no such route, and nor has a test's mock.
        return bool(before) if error.status in (None, 404, 426) else before
    except ADKError:
        raise
    except Exception as error:
        logger.debug("The look-up of a chain raised %s", type(error).__name__)
        return bool(before)
    return True
