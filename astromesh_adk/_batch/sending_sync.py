# Generated from sending_async.py by scripts/make_sync.py. Do not edit.
"""Runs one call, and finds out whether a run that failed had started."""

import contextlib
import functools
from collections.abc import Callable

from astromesh_adk._agent.call import Call
from astromesh_adk._batch.delivery import Delivery, FollowedAttempts
from astromesh_adk._batch.failures import as_item_error, is_locked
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
        node = node_of(call) if is_locked(failure) and delivery.may_have_started else None
        if node and _did_nothing(node, call):
            delivery.take_back()
    return failure


def _did_nothing(node: Endpoint, call: Call) -> bool:
    """The lock can also catch a run after its tools have acted, and only the trace tells which."""
    try:
        with within(deadline := Deadline(_TIMEOUT, node.url)):
            trace = last_trace(node, call, deadline)
    except ADKError:
        return False
    work = set()
    for span in (trace or {}).get("spans") or ():
        match span:
            case {"name": "llm.complete" | "tool.call" as name, "status": str(status)}:
                work.add((name, status))
    return work == {("llm.complete", "error")}
