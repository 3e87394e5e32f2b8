"""What a turn needs from an event loop."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterable, Callable
from typing import Any

from astromesh_adk._concurrency.sources_async import close_source
from astromesh_adk._concurrency.user_code_asyncio import call_user

STREAM_METHOD = "stream"
# What a response's body gets when the browser leaves.
Cancelled = asyncio.CancelledError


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
    close = getattr(source, "close", lambda: None)

    def read() -> None:
        try:
            for item in source:
                if not wanted:
                    return
                loop.call_soon_threadsafe(functools.partial(emit, item))
        finally:
            close()

    try:
        await call_user(read)
    finally:
        wanted = False
        with contextlib.suppress(ValueError):  # a generator that is running closes in `read`
            close()


def guard_exit(turn: Any) -> contextlib.AbstractContextManager[None]:
    """Does nothing: an ASGI server waits for its requests, and each request waits for its turn."""
    return contextlib.nullcontext()
