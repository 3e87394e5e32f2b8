"""What a turn needs from an event loop."""

import asyncio
import contextlib
import contextvars
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, Callable
from typing import Any

from astromesh_adk._concurrency.sources_async import close_source
from astromesh_adk._concurrency.user_code_asyncio import call_user

STREAM_METHOD = "stream"
# What a response's body gets when the browser leaves: while it waits, or while the server sends.
BROWSER_LEFT = (asyncio.CancelledError, GeneratorExit)

_SECONDS_TO_BEGIN_READING = 1.0


async def start_even_if_unread(
    body: AsyncGenerator[bytes, None], context: contextvars.Context
) -> AsyncGenerator[bytes, None]:
    """Returns `body`, and makes its first read if the server does not.

    A server may drop a response unread, if the browser left while the view was at work.
    """
    first_read: asyncio.Future[bytes] | None = None

    def start() -> None:
        nonlocal first_read
        first_read = asyncio.ensure_future(anext(body))

    async def events() -> AsyncGenerator[bytes, None]:
        timer.cancel()
        async with contextlib.aclosing(body):
            if first_read:
                yield await first_read
            async for piece in body:
                yield piece

    timer = asyncio.get_running_loop().call_later(_SECONDS_TO_BEGIN_READING, start, context=context)
    return events()


async def pump(source: Any, emit: Callable[[Any], None]) -> None:
    """Passes each item of an iterable of either kind to `emit`, and closes the iterable."""
    if isinstance(source, AsyncIterable):
        try:
            async for item in source:
                emit(item)
                await asyncio.sleep(0)  # or a source that never waits would hold the loop
        finally:
            await close_source(source)
        return
    loop, wanted = asyncio.get_running_loop(), True
    unsent: deque[Any] = deque()
    close = getattr(source, "close", lambda: None)

    def flush() -> None:
        while unsent:
            emit(unsent.popleft())

    def read() -> None:
        try:
            for item in source:
                if not wanted:
                    return
                unsent.append(item)
                loop.call_soon_threadsafe(flush)
        finally:
            close()

    try:
        await call_user(read)
    finally:
        wanted = False
        flush()  # a thread that ends quickly can get here before the loop has run its callbacks
        with contextlib.suppress(ValueError):  # a generator that is running closes in `read`
            close()


def guard_exit(turn: Any) -> contextlib.AbstractContextManager[None]:
    """Does nothing: an ASGI server waits for its requests, and each request waits for its turn."""
    return contextlib.nullcontext()
