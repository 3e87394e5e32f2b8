"""Runs an agent as a Celery task that never repeats a run."""

import contextvars
import json
import random
import weakref
from collections.abc import Iterator, Mapping
from typing import Any, Unpack

from astromesh_adk._agent.call import RunOptions, new_call
from astromesh_adk._batch.delivery import Delivery
from astromesh_adk._batch.failures import is_locked, is_temporary
from astromesh_adk._batch.pacing import LOCK_SECONDS
from astromesh_adk._batch.records import dump_result
from astromesh_adk._batch.sending_sync import send
from astromesh_adk._core.extras import needs_extra
from astromesh_adk.agents import Agent
from astromesh_adk.exceptions import (
    ADKError,
    ConfigurationError,
    ConnectionLostError,
    OutputError,
    RemoteUnavailableError,
)

with needs_extra("celery", "astromesh_adk.contrib.celery"):
    from celery import Celery, Task, states
    from celery.backends.base import DisabledBackend
    from celery.backends.rpc import RPCBackend
    from celery.exceptions import Ignore, SoftTimeLimitExceeded

__all__ = ["agent_task"]

_FIRST_COUNTDOWN = 4.0
_LONGEST_COUNTDOWN = 300.0
# A mark has to outlast the wait for a dead worker's message, whatever `result_expires` is.
_SHORTEST_MARK_SECONDS = 7 * 24 * 3600

# Celery answers a name that is taken with the task that has it, which would run another agent.
_names: weakref.WeakKeyDictionary[Celery, set[str]] = weakref.WeakKeyDictionary()


def agent_task(
    app: Celery,
    agent: Agent[Any],
    *,
    name: str | None = None,
    max_retries: int | None = 10,
    **options: Unpack[RunOptions],
) -> Task:
    """Makes a task that takes `query`, `session_id` and `context`, and returns `to_dict()`.

    The task is retried only if its run did not start. If its worker dies midway, it fails with
    `ConnectionLostError` when the broker delivers it again.

    Args:
        app: The Celery app, which needs a result backend that its workers share.
        agent: An agent or a team. It runs where it would in the worker's process.
        name: The task's name, by default "astromesh_adk." and the agent's.
        max_retries: How often to try again. None means without end.
        **options: As on `Agent.run`. They stay in the worker, and never reach the broker.

    Raises:
        ConfigurationError: An option is not valid, or the app already has a task of that name.
    """
    if isinstance(attachments := options.get("attachments"), Iterator):
        options["attachments"] = list(attachments)  # every run reads them
    new_call(agent, "", options=options)  # so that a mistake shows now, and not in a worker
    name = name or f"astromesh_adk.{agent.name}"
    if name in (taken := _names.setdefault(app, set())):
        raise ConfigurationError(f"This app already has the task {name!r}: pass another name=")
    taken.add(name)

    def run(
        task: Any,
        query: str,
        session_id: str | None = None,
        context: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        call = new_call(agent, query, session_id=session_id, context=context, options=options)
        request = task.request
        in_worker = not (request.called_directly or request.is_eager)
        claim = _Claim(task.backend, request.id) if in_worker else None
        delivery = Delivery(call, claim.hold if claim else None)
        outcome = contextvars.copy_context().run(send, delivery)
        if claim and claim.is_taken:
            if task.backend.get_state(request.id) in states.READY_STATES:
                raise Ignore  # the earlier delivery has reported
            raise ConnectionLostError(
                "Another worker took this task and has not finished it, so the run may have "
                "happened. It was not sent again."
            )
        if not isinstance(outcome, ADKError):
            return dict(json.loads(dump_result(outcome)))
        if isinstance(outcome.__cause__, SoftTimeLimitExceeded):
            raise outcome.__cause__
        if not delivery.may_have_started and is_temporary(outcome):
            raise task.retry(exc=outcome, countdown=_countdown(outcome, request.retries))
        if isinstance(outcome, OutputError):
            raise ADKError(str(outcome)) from outcome  # Celery rebuilds an error from its message
        raise outcome

    # The message is acknowledged last, so that the broker delivers it again if the worker dies.
    return app.task(
        run,
        name=name,
        bind=True,
        shared=False,
        max_retries=max_retries,
        ignore_result=False,
        acks_late=True,
        reject_on_worker_lost=True,
    )


class _Claim:
    """A mark in the result backend, which a task holds from the moment that its run may start.

    Attributes:
        is_taken: Whether another delivery of the same task turned out to hold it.
    """

    def __init__(self, backend: Any, task_id: str) -> None:
        if isinstance(backend, DisabledBackend | RPCBackend):
            raise ConfigurationError(
                "agent_task needs a result_backend that the workers share, such as Redis or a "
                "database, to tell whether a run has started"
            )
        self.is_taken = False
        self._backend = backend
        self._id = f"{task_id}-started"

    def hold(self, is_held: bool) -> None:
        try:
            if not is_held:
                self._backend.forget(self._id)
                return
            self.is_taken = not self._take()
        except SoftTimeLimitExceeded:
            raise
        except Exception as error:  # each backend has its own, whose text may hold a password
            message = f"Not sent, because the result backend raised {type(error).__name__}"
            raise RemoteUnavailableError(message) from error
        if self.is_taken:
            raise ADKError("Not sent, because another worker has taken this task")

    def _take(self) -> bool:
        backend = self._backend
        # Redis can do it in one step. Its backend is known by name, as importing it needs redis.
        if any(kind.__name__ == "RedisBackend" for kind in type(backend).__mro__):
            key = backend.get_key_for_task(self._id)
            seconds = max(backend.expires, _SHORTEST_MARK_SECONDS) if backend.expires else None
            return bool(backend.client.set(key, "{}", nx=True, ex=seconds))
        if backend.get_state(self._id) != states.PENDING:
            return False
        backend.store_result(self._id, None, states.STARTED)
        return True


def _countdown(error: ADKError, retries: int) -> float:
    """Returns the seconds until the next try."""
    asked = LOCK_SECONDS if is_locked(error) else getattr(error, "retry_after", None) or 0.0
    backoff = min(_FIRST_COUNTDOWN * 2.0 ** min(retries, 16), _LONGEST_COUNTDOWN)
    return asked + backoff * random.uniform(0.5, 1)
