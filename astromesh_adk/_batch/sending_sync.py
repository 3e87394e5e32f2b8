# Generated from sending_async.py by scripts/make_sync.py. Do not edit.
"""Runs one call, and finds out whether a run that failed had started."""

import contextlib
import functools
from collections.abc import Callable

from astromesh_adk._batch.delivery import Delivery, FollowedAttempts
from astromesh_adk._batch.failures import as_item_error, is_node_busy
from astromesh_adk._batch.participants import node_of
from astromesh_adk._batch.rules import Outcome
from astromesh_adk._concurrency.tasks_threads import within
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._http.retries import Attempts, retry_rules
from astromesh_adk._remote.lookups_sync import last_trace
from astromesh_adk._run.execute_sync import execute
from astromesh_adk.exceptions import ADKError

_TIMEOUT = 15.0


def send(delivery: Delivery, rules: Callable[..., Attempts] = FollowedAttempts) -> Outcome:
    """Returns the result or the error. It sets the retry rules of the current context."""
    call = delivery.call
    retry_rules.set(functools.partial(rules, delivery))
    try:
        delivery.begin()
        return execute(call)
    except (Exception, SystemExit) as error:
        failure = as_item_error(error)
    retry_rules.set(Attempts)  # or the question below would wait for the lock to lift
    with contextlib.suppress(ADKError):  # if the news cannot be recorded, the run stays in doubt
        delivery.failed(failure)
        node = node_of(call) if is_node_busy(failure) and delivery.may_have_started else None
        if node and _did_nothing(node, delivery):
            delivery.take_back()
    return failure


def _did_nothing(node: Endpoint, delivery: Delivery) -> bool:
    """A run can also lose its model after its tools have acted, and only the trace shows that."""
    try:
        with within(deadline := Deadline(_TIMEOUT, node.url)):
            trace = last_trace(node, delivery.call, deadline)
    except ADKError:
        return False
    # Another replica may answer, with the trace of an earlier try.
    if not trace or (trace_id := str(trace.get("trace_id"))) in delivery.traces_seen:
        return False
    delivery.traces_seen.add(trace_id)
    work = set()
    for span in trace.get("spans") or ():
        match span:
            case {"name": "llm.complete" | "tool.call" as name, "status": str(status)}:
                work.add((name, status))
    return work == {("llm.complete", "error")}
