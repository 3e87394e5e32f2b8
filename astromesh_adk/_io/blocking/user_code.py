"""Calls users' functions, `def` or `async def`, keeping the `def` ones in the caller's thread."""

import contextvars
import functools
import inspect
import threading
import types
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any

from astromesh_adk._io.blocking.concurrency import Signal, outcome_of, time_left
from astromesh_adk._io.errand import Errand
from astromesh_adk.exceptions import ConfigurationError

_NOT_RUN = types.CoroutineType, types.GeneratorType, types.AsyncGeneratorType

# Inside a helper's loop: that thread, and the way to reach the thread that waits for it.
_helper: contextvars.ContextVar[tuple[int, Callable[[Errand], None]] | None] = (
    contextvars.ContextVar("helper", default=None)
)


def call_user(
    function: Callable[[], Any], hand_over: Callable[[Errand], None] | None = None
) -> Any:
    """Calls it in this thread, unless `hand_over` gives it to another."""
    time_left()
    if hand_over is None:
        value = function()
    else:
        hand_over(errand := Errand(function))
        value = outcome_of(errand)
    time_left()
    return _await_in_thread(value) if inspect.isawaitable(value) else value


def node_output(returned: Any, name: str) -> Any:
    """An `async def` or a generator has not run yet, so what it emits would be lost."""
    if isinstance(returned, _NOT_RUN):
        if isinstance(returned, types.CoroutineType):
            returned.close()
        raise ConfigurationError(
            f"The node {name!r} needs a `def` that does not yield. "
            "For an `async def`, make the flow with astromesh_adk.streaming."
        )
    return returned


class Bridge:
    """Lets users' functions of either kind call a run's methods, until the run is over."""

    def __init__(self) -> None:
        self._outer_helper = _helper.get()

    def wrap(self, method: Callable[..., Any]) -> Callable[..., Any]:
        context = contextvars.copy_context()

        def call(*args: Any) -> Any:
            helper = _helper.get()
            if not helper or helper is self._outer_helper or helper[0] != threading.get_ident():
                return method(*args)
            return _in_waiting_thread(helper[1], Errand(functools.partial(method, *args), context))

        return call

    def close(self) -> None:
        """Nothing to do: each call has the run's deadline and cancellation in its context."""


async def _in_waiting_thread(post: Callable[[Errand], None], errand: Errand) -> Any:
    import asyncio

    post(errand)
    return await asyncio.wrap_future(errand.outcome)


def _await_in_thread(awaitable: Awaitable[Any]) -> Any:
    """The loop gets its own thread: this one may have a loop, or Django's ORM, to look after."""
    import asyncio  # only here, so that plain blocking programs never load it

    errands: deque[Errand] = deque()
    changed = Signal()

    def post(errand: Errand) -> None:
        errands.append(errand)
        changed.notify()

    async def main() -> Any:
        _helper.set((threading.get_ident(), post))
        task = asyncio.ensure_future(awaitable)
        asyncio.wrap_future(given_up).add_done_callback(lambda _: task.cancel())
        try:
            return await task
        except asyncio.CancelledError as error:
            raise RuntimeError("the function awaited something that was cancelled") from error

    given_up: Future[None] = Future()
    loop = Errand(lambda: asyncio.run(main()))
    loop.outcome.add_done_callback(lambda _: changed.notify())
    loop.start()
    try:
        while changed.wait_until(lambda: errands or loop.outcome.done(), None) and errands:
            errands.popleft().run()
        return loop.outcome.result()
    finally:
        given_up.cancel()
