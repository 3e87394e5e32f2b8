"""Lets one `async def` test drive either mode.

In the blocking mode the test's coroutine is stepped by hand: no loop runs, and each `await` is
the blocking call, already made.
"""

import asyncio
import contextvars
import functools
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from astromesh_adk import AsyncNodeClient, NodeClient, streaming, sync


class Async:
    name = "async"
    drive = staticmethod(asyncio.run)
    sleep = staticmethod(asyncio.sleep)
    client = AsyncNodeClient

    def __getattr__(self, name):
        """`mode.run(agent, ...)` is `agent.run(...)`; `mode.create` is `streaming.create`."""
        if name in streaming.__all__:
            return getattr(streaming, name)
        return lambda agent, *args, **kwargs: getattr(agent, name)(*args, **kwargs)

    async def gather(self, coroutines):
        return await asyncio.gather(*coroutines)

    def source(self, generator):
        return generator

    def block(self, manager):
        return manager


class Blocking:
    name = "blocking"

    def __getattr__(self, name):
        if name in sync.__all__:
            return _lift(getattr(sync, name))
        return lambda agent, *args, **kwargs: _lift(getattr(agent, f"{name}_sync"))(*args, **kwargs)

    @staticmethod
    def drive(coroutine):
        try:
            coroutine.send(None)
        except StopIteration as end:
            return end.value
        raise AssertionError("the test waited for an event loop")

    async def sleep(self, seconds):
        time.sleep(seconds)  # noqa: ASYNC251

    async def gather(self, coroutines):
        coroutines = list(coroutines)
        with ThreadPoolExecutor(len(coroutines)) as pool:
            runs = [pool.submit(contextvars.copy_context().run, self.drive, c) for c in coroutines]
            return [run.result() for run in runs]

    def client(self, *args, **kwargs):
        return Lifted(NodeClient(*args, **kwargs))

    def create(self, *edges):
        return Lifted(sync.create(*edges))

    def Node(self, func, name=None):
        return sync.Node(lambda message, ctx: self.drive(func(message, Lifted(ctx))), name)

    def source(self, generator):
        """An async generator that awaits nothing real, as a plain one."""

        async def step():
            return await anext(generator)

        try:
            while True:
                yield self.drive(step())
        except StopAsyncIteration:
            pass
        finally:
            self.drive(generator.aclose())

    def block(self, manager):
        return Lifted(manager)


class Lifted:
    """A blocking object with its async twin's protocols."""

    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        value = getattr(self.inner, "close" if name == "aclose" else name)
        if callable(value):
            return _lift(value)
        return Lifted(value) if type(value).__module__.endswith("_sync") else value

    def __aiter__(self):
        return self

    async def __anext__(self):
        try:
            return next(self.inner)
        except StopIteration:
            raise StopAsyncIteration from None

    async def __aenter__(self):
        self.inner.__enter__()
        return self

    async def __aexit__(self, *exc_info):
        return self.inner.__exit__(*exc_info)


class _Made:
    def __init__(self, value):
        self.value = value

    def __await__(self):
        yield from ()
        return self.value


def _lift(function):
    @functools.wraps(function)
    def call(*args, **kwargs):
        value = function(*(a.inner if isinstance(a, Lifted) else a for a in args), **kwargs)
        return Lifted(value) if isinstance(value, Iterator) else _Made(value)

    return call


async def collect(source):
    return [item async for item in source]


async def eventually(mode, condition, seconds=10):
    give_up = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < give_up, "the condition did not come true"
        await mode.sleep(0.01)
