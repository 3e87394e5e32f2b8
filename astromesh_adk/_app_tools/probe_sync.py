# Generated from probe_async.py by scripts/make_sync.py. Do not edit.
"""Asks the app's own tools address whether a worker is free, before a run that will need one."""

import inspect
from typing import Any

from astromesh_adk._app_tools.names import CALL_PATH
from astromesh_adk._app_tools.sinks_sync import Sink
from astromesh_adk._app_tools.workers import (
    SECOND_WORKER,
    is_on_event_loop,
    runs_may_hold_every_thread,
)
from astromesh_adk._concurrency.tasks_threads import within
from astromesh_adk._concurrency.user_code_threads import call_user
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.endpoint import Endpoint, new_endpoint
from astromesh_adk._http.dial_sync import NETWORK_ERRORS
from astromesh_adk._http.route import route_to
from astromesh_adk._http.tcp_threads import SocketStream
from astromesh_adk._http.transport_sync import fetch
from astromesh_adk.exceptions import RemoteError, RemoteTimeoutError, RemoteUnavailableError
from astromesh_node_api.types import Operation

_SECONDS = 5
# An address only has to work from the node. From here, a firewall may swallow it.
_reachable: dict[str, bool] = {}


def require_free_worker(url: str, node: Endpoint, sink: Sink | None) -> None:
    """Raises if this run may hold the last free worker, and no other answers.

    Without this, the node would wait 30 seconds for each call, and the model be paid for.
    """
    if not (runs_may_hold_every_thread() or _blocks_event_loop(sink)):
        return
    app = new_endpoint(url, {}, verify=node.verify, proxy=False)
    if url not in _reachable:
        _reachable[url] = _accepts_connections(app)
    if not _reachable[url]:
        return
    probe: Operation[Any] = Operation(method="OPTIONS", path=CALL_PATH, result_type=Any)
    limit = Deadline(_SECONDS, url)
    try:
        with within(limit):
            fetch(app, probe, limit, may_repeat=lambda error: False)
    except RemoteError as error:
        if limit.left() <= 0:
            raise RemoteUnavailableError(
                f"The run was not sent, because no worker answered at {url} within {_SECONDS} s. "
                f"{SECOND_WORKER}",
                url=node.url,
            ) from None
        if isinstance(error, RemoteTimeoutError) and error.status is None:
            raise  # it was the call's own deadline


def _blocks_event_loop(sink: Sink | None) -> bool:
    """A blocking stream runs in the background, so it is its reader's thread that counts."""
    if inspect.iscoroutinefunction(call_user):
        return False
    return bool(call_user(is_on_event_loop, sink.run_in_reader if sink else None))


def _accepts_connections(app: Endpoint) -> bool:
    """The system completes a connection even while every worker is busy."""
    route, limit = route_to(app), Deadline(_SECONDS / 2, None)
    try:
        with within(limit):
            (SocketStream.connect(route.host, route.port)).drop()
    except NETWORK_ERRORS:
        return False
    except RemoteTimeoutError:
        if limit.left() > 0:
            raise
        return False
    return True
