# Generated from lookups_async.py by scripts/make_sync.py. Do not edit.
"""Questions to the node beside a run: whether an agent has a chain, and a session's last trace."""

import functools
from collections.abc import Hashable, Iterable
from typing import TypeVar

from astromesh_adk._agent.call import Call
from astromesh_adk._concurrency.tasks_threads import Signal, Worker, sleep, within
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._http.encoding import in_session
from astromesh_adk._http.tcp_threads import current_pools
from astromesh_adk._http.transport_sync import fetch
from astromesh_adk._remote import chains
from astromesh_adk._remote.traces import Trace
from astromesh_adk.exceptions import RemoteError
from astromesh_node_api.api.agents import get_chain
from astromesh_node_api.api.observability import list_traces
from astromesh_node_api.types import Operation

T = TypeVar("T")

_LOOK_UP_SECONDS = 5.0
_FEW_TRACES, _MOST_TRACES = 5, 100  # the node lists no more

# The look-ups under way, so that a thousand streams that start together make one.
_asking: dict[Hashable, Signal] = {}


def has_chain(endpoint: Endpoint, agent: str, deadline: Deadline) -> bool | None:
    """Returns None if the node could not be asked just now."""
    key = chains.key(endpoint, agent)
    if (known := chains.recall(key)) is None:
        _ask_once(endpoint, agent, deadline)
        known = chains.recall(key)
    elif known.is_due_for_refresh():
        chains.remember(key, known.has_chain)  # so that only this call starts a refresh
        Worker(functools.partial(_refresh, endpoint, agent))
    return known.has_chain if known else None


def _refresh(endpoint: Endpoint, agent: str) -> None:
    sleep(0.05)  # so that the call that started this gets the warm connection
    _ask_once(endpoint, agent, Deadline(None, endpoint.url))


def _ask_once(endpoint: Endpoint, agent: str, deadline: Deadline) -> None:
    key = chains.key(endpoint, agent)
    # Only calls that share a pool can wait for each other.
    scope, done = (key, current_pools()), Signal()
    if (first := _asking.setdefault(scope, done)) is not done:
        first.wait_until(lambda: _asking.get(scope) is not first, _LOOK_UP_SECONDS)
        return
    try:
        _look_up(endpoint, get_chain.build(agent), deadline)
        chains.remember(key, True)
    except RemoteError as error:
        if deadline.left() <= 0:
            raise
        if "does not declare spec.chain" in str(error.detail):
            chains.remember(key, False)
        elif is_refusal(error):  # by a gateway, so a run's reply is all that we can learn from
            known = chains.recall(key)
            chains.remember(key, bool(known and known.has_chain))
    finally:
        del _asking[scope]
        done.notify()


def own_trace(endpoint: Endpoint, call: Call, deadline: Deadline) -> Trace | None:
    """Returns the trace of a run that has just ended, or None if it cannot be had."""
    pages = (call.agent.name, _FEW_TRACES), (call.agent.name, _MOST_TRACES)
    # Half of the time that is left, so that waiting for a trace cannot cost the answer.
    limit = Deadline(deadline.left() / 2, endpoint.url)
    try:
        with within(limit):
            return _newest_in_session(endpoint, call, limit, pages)
    except RemoteError:
        return None


def last_trace(endpoint: Endpoint, call: Call, deadline: Deadline) -> Trace | None:
    """Returns the newest trace of the call's session, of any agent, if the node still lists one.

    Raises:
        RemoteError: The traces could not be read.
    """
    pages = (None, _FEW_TRACES), (None, _MOST_TRACES), (call.agent.name, _MOST_TRACES)
    return _newest_in_session(endpoint, call, deadline, pages)


def _newest_in_session(
    endpoint: Endpoint, call: Call, deadline: Deadline, pages: Iterable[tuple[str | None, int]]
) -> Trace | None:
    """The node cannot filter by session, so this tries each agent and limit in turn."""
    for agent, limit in pages:
        operation = in_session(list_traces.build(agent=agent, limit=limit), call.session_id)
        listed = (_look_up(endpoint, operation, deadline)).traces
        for trace in listed:
            if trace.get("session_id") == call.session_id:
                return trace
        if len(listed) < limit:
            break
    return None


def is_refusal(error: RemoteError) -> bool:
    """Returns whether asking again would get the same answer, which is not the one asked for."""
    if error.status is None:
        return type(error) is RemoteError  # a body that is not the node's
    return error.status < 500 and error.status not in (408, 429)


def _look_up(endpoint: Endpoint, operation: Operation[T], deadline: Deadline) -> T:
    limit = Deadline(_LOOK_UP_SECONDS, endpoint.url)
    with within(limit):
        return fetch(endpoint, operation, min(limit, deadline, key=Deadline.left))
