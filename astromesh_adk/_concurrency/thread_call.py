"""A function that one thread asks another to run."""

import contextlib
import contextvars
import functools
import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any

from astromesh_adk._concurrency.fork import start_thread


def own_context(context: contextvars.Context | None) -> contextvars.Context:
    """Returns a copy of `context`, or of the current one if it is None."""
    return contextvars.copy_context() if context is None else context.copy()


class ThreadCall:
    """A function, the context to call it in, and a future for its outcome."""

    def __init__(
        self, function: Callable[[], Any], context: contextvars.Context | None = None
    ) -> None:
        self.outcome: Future[Any] = Future()
        self.thread: int | None = None  # the one that runs it
        self._function = function
        self._context = own_context(context)

    def start(self) -> None:
        """Runs it on a thread of its own. In a pool, handlers could starve their own tools."""
        start_thread(self.run)

    def run(self) -> None:
        if not self.outcome.set_running_or_notify_cancel():
            return
        self.thread = threading.get_ident()
        try:
            self.outcome.set_result(self._context.run(self._call))
        except StopIteration as error:  # which an asyncio future cannot hold
            self.outcome.set_exception(RuntimeError(f"the function raised {error!r}"))
        except BaseException as error:
            self.outcome.set_exception(error)
            if isinstance(error, KeyboardInterrupt):
                raise

    def _call(self) -> Any:
        adopt_django_locals()
        return self._function()


class ThreadExecutor:
    """Calls that other threads submit, for one thread to make while it waits for them."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self.waiting: deque[ThreadCall] = deque()
        self._wake = wake
        self._busy_thread: int | None = None

    def submit(self, thread_call: ThreadCall) -> None:
        if self._busy_thread == threading.get_ident():
            thread_call.run()  # submitted from inside another call, so its turn would never come
        else:
            self.waiting.append(thread_call)
            self._wake()

    def run_next(self) -> None:
        self._busy_thread = threading.get_ident()
        try:
            self.waiting.popleft().run()
        finally:
            self._busy_thread = None


def adopt_django_locals() -> None:
    """Lets this thread see the request's language, time zone and other `asgiref.Local` values.

    They are in the context, but marked with the thread that set them. `sync_to_async` does this.
    """
    if not (asgiref := sys.modules.get("asgiref.sync")):
        return
    caches: Any = getattr(sys.modules.get("django.core.cache"), "caches", None)
    aliases = vars(caches).get("settings", ()) if caches else ()
    not_ours = [alias for alias in aliases if not hasattr(caches._connections, alias)]
    asgiref._restore_context(contextvars.copy_context())
    for alias in not_ours:  # our threads run at once, and a Memcached client is not safe to share
        with contextlib.suppress(AttributeError):
            del caches[alias]


def send_async_orm_to(post: Callable[[ThreadCall], None]) -> None:
    """Has Django's async ORM, in this task, run in a thread that waits for it.

    `async_to_sync` does the same. Otherwise the ORM would queue for an ASGI request's own thread,
    which may be the one that waits.
    """
    if asgiref := sys.modules.get("asgiref.sync"):
        asgiref.AsyncToSync.executors.current = _Poster(post)


class _Poster(Executor):
    def __init__(self, post: Callable[[ThreadCall], None]) -> None:
        self._post = post

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        self._post(call := ThreadCall(functools.partial(function, *args, **kwargs)))
        return call.outcome
