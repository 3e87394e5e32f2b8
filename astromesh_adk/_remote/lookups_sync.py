# Generated from lookups_async.py by scripts/make_sync.py. Do not edit.
"""Short questions to the node beside a run, such as for a session's last trace."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from astromesh_adk._agent.call import Call
from astromesh_adk._concurrency.tasks_threads import within
from astromesh_adk._core import traces
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.results import RunResult
from astromesh_adk._core.traces import Trace
from astromesh_adk._http.encoding import in_session
from astromesh_adk._http.retries import MayRepeat
from astromesh_adk._http.transport_sync import fetch
from astromesh_adk.exceptions import RemoteError
from astromesh_node_api.api.observability import list_traces
from astromesh_node_api.types import Operation

T = TypeVar("T")

LOOK_UP_SECONDS = 5.0
_FEW_TRACES, _MOST_TRACES = 5, 100  # the node lists no more


def look_up(endpoint: Endpoint, operation: Operation[T], may_repeat: MayRepeat | None = None) -> T:
    limit = Deadline(LOOK_UP_SECONDS, endpoint.url)
    try:
        with within(limit):
            return fetch(endpoint, operation, limit, may_repeat=may_repeat)
    except AssertionError:  # how respx refuses a route that a test has not mocked
        raise RemoteError(f"{operation.path} is not mocked", url=endpoint.url) from None


def is_refusal(error: RemoteError) -> bool:
    """Returns whether a gateway keeps the route from us, so that asking again would not help."""
    if error.status is None:
        return type(error) is RemoteError  # from a mock
    return error.status < 500 and error.status not in (408, 429)


def own_trace(
    endpoint: Endpoint, call: Call, result: RunResult, deadline: Deadline
) -> Trace | None:
    """Returns the trace of a run that has just ended, or None if it cannot be had."""
    pages = (call.agent.name, _FEW_TRACES), (call.agent.name, _MOST_TRACES)
    try:
        # Half of the time that is left, so that waiting for a trace cannot cost the answer.
        with within(Deadline(deadline.left() / 2, endpoint.url)):
            return _newest_in_session(
                endpoint, call, pages, lambda trace: traces.is_of_turn(trace, call.query, result)
            )
    except RemoteError:
        return None


def last_trace(endpoint: Endpoint, call: Call, deadline: Deadline) -> Trace | None:
    """Returns the newest trace of the call's session, of any agent, if the node still lists one.

    Raises:
        RemoteError: The traces could not be read.
    """
    pages = (None, _FEW_TRACES), (None, _MOST_TRACES), (call.agent.name, _MOST_TRACES)
    with within(deadline):
        return _newest_in_session(endpoint, call, pages, lambda trace: True)


def _newest_in_session(
    endpoint: Endpoint,
    call: Call,
    pages: Iterable[tuple[str | None, int]],
    fits: Callable[[Trace], bool],
) -> Trace | None:
    """The node cannot filter by session, so this tries each agent and limit in turn."""
    for agent, limit in pages:
        operation = in_session(list_traces.build(agent=agent, limit=limit), call.session_id)
        listed = (look_up(endpoint, operation)).traces
        for trace in listed:
            if trace.get("session_id") == call.session_id and fits(trace):
                return trace
        if len(listed) < limit:
            break
    return None
