"""Calls users' functions, `def` or `async def`, keeping the `def` ones in the caller's thread."""

import contextvars
import functools
import inspect
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any

from astromesh_adk._io.blocking.concurrency import Signal, Worker, interruptible, time_left
from astromesh_adk._io.errand import Errand

_caller: contextvars.ContextVar[Callable[[Errand], None]] = contextvars.ContextVar("caller")
_in_reader = contextvars.ContextVar("in_reader", default=False)


def call_user(function: Callable[[], Any], reader: Callable[[Errand], None] | None = None) -> Any:
    """A stream runs in the background, so it has its `reader` make the call."""
    time_left()
    if reader is None or _in_reader.get():
        value = function()
    else:
        context = contextvars.copy_context()
        context.run(_in_reader.set, True)  # a tool that calls a tool must not wait for itself
        errand = Errand(function, context)
        reader(errand)
        try:
            interruptible(errand.outcome.exception, errand.outcome.cancel)
        finally:
            errand.outcome.cancel()
        value = errand.outcome.result()
    time_left()
    return settle(value)


def settle(value: Any) -> Any:
    """What a function of either kind has returned."""
    return _await_in_thread(value) if inspect.isawaitable(value) else value


def callable_from(function: object, method: Callable[..., Any]) -> Callable[..., Any]:
    """One of our methods, in the form that the user's `function` can call."""
    if not inspect.iscoroutinefunction(function):
        return method
    context = contextvars.copy_context()

    async def in_callers_thread(*args: Any) -> Any:
        import asyncio

        errand = Errand(functools.partial(method, *args), context)
        _caller.get()(errand)
        return await asyncio.wrap_future(errand.outcome)

    return in_callers_thread


def _await_in_thread(awaitable: Awaitable[Any]) -> Any:
    """The loop gets its own thread: this one may have a loop, or Django's ORM, to look after."""
    import asyncio  # only here, so that plain blocking programs never load it

    errands: deque[Errand] = deque()
    changed = Signal()

    def post(errand: Errand) -> None:
        errands.append(errand)
        changed.notify()

    async def main() -> Any:
        _caller.set(post)
        task = asyncio.ensure_future(awaitable)
        asyncio.wrap_future(given_up).add_done_callback(lambda _: task.cancel())
        return await task

    given_up: Future[None] = Future()
    loop = Errand(lambda: asyncio.run(main()))
    loop.outcome.add_done_callback(lambda _: changed.notify())
    Worker(loop.run)
    try:
        while changed.wait_until(lambda: errands or loop.outcome.done(), None) and errands:
            errands.popleft().run()
        return loop.outcome.result()
    finally:
        given_up.cancel()
