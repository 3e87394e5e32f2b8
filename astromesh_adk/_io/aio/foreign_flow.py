"""Gives each caller of a PenguiFlow flow its own stream.

That flow has one way out for all callers, and its `fetch(trace_id=)` loses chunks. So one task
reads plain `fetch()` and sorts what comes by trace id.
"""

import asyncio
import contextlib
import copy
import weakref
from collections import deque
from typing import Any

from astromesh_adk._io.aio.concurrency import Signal
from astromesh_adk._values.chunks import is_chunk, new_id
from astromesh_adk.exceptions import ADKError, ConfigurationError

_ENOUGH_UNREAD = 64
_MAX_UNREAD = 100_000


class _Sorter:
    def __init__(self) -> None:
        self.runs: dict[str, ForeignRun] = {}
        self.recent_traces: deque[str] = deque(maxlen=1024)
        self.demand = Signal()
        self.task: asyncio.Task[None] | None = None
        self.expect_leftovers = False
        self._last_trace: str | None = None

    async def pump(self, flow: Any) -> None:
        try:
            while True:
                await self.demand.wait_until(self._someone_has_room, None)
                self._sort(await flow.fetch())
        except Exception as error:
            for run in self.runs.values():
                run.deliver(error)

    def _someone_has_room(self) -> bool:
        return any(len(run.unread) < _ENOUGH_UNREAD for run in self.runs.values())

    def _sort(self, item: Any) -> None:
        trace = getattr(item, "trace_id", None) or getattr(item, "stream_id", None)
        if trace is not None:
            self._last_trace = trace
            if run := self.runs.get(trace):
                run.deliver(item)
        elif len(self.runs) == 1:
            [(trace, run)] = self.runs.items()
            if trace == self._last_trace or not self.expect_leftovers:
                run.deliver(item)
        else:
            # A guess could give one caller another's answer.
            for run in self.runs.values():
                if run.wants_final:
                    run.deliver(ConfigurationError(_UNTRACEABLE))


_UNTRACEABLE = (
    "A node returned a bare value while several streams were open, so whose it is cannot be told. "
    "Return message.model_copy(update={'payload': value}) instead."
)
_sorters: weakref.WeakKeyDictionary[Any, _Sorter] = weakref.WeakKeyDictionary()


class ForeignRun:
    """One caller's share of such a flow. It offers what `stream_flow` uses of a `FlowRun`."""

    reports_end = False

    def __init__(self, flow: Any, wants_final: bool) -> None:
        self.wants_final = wants_final
        self.unread: deque[Any] = deque()
        self._flow = flow
        self._sorter = _sorters.setdefault(flow, _Sorter())
        self._changed = Signal()
        self._trace = ""
        self._got_final = False

    async def start(self, message: Any, to: Any) -> None:
        sorter = self._sorter
        if message.trace_id in sorter.runs or message.trace_id in sorter.recent_traces:
            message = copy.copy(message)
            message.trace_id = new_id()
        self._trace = message.trace_id
        sorter.recent_traces.append(self._trace)
        sorter.runs[self._trace] = self
        if sorter.task is None or sorter.task.done():
            sorter.task = asyncio.create_task(sorter.pump(self._flow))
        sorter.demand.notify()
        await self._flow.emit(message, to=to)

    def deliver(self, item: Any) -> None:
        if len(self.unread) == _MAX_UNREAD:
            # The flow cannot hold back one producer, and waiting would stall every caller.
            item = ADKError(f"This stream fell {_MAX_UNREAD:,} chunks behind the flow's others")
            self.unread.clear()
        self._got_final = not is_chunk(getattr(item, "payload", item))
        self.unread.append(item)
        self._changed.notify()

    async def ready(self, seconds: float | None) -> bool:
        return bool(self.unread) or await self._changed.wait_until(lambda: self.unread, seconds)

    async def get(self) -> Any:
        await self.ready(None)
        item = self.unread.popleft()
        self._sorter.demand.notify()
        if isinstance(item, Exception):
            raise item
        return item

    async def leave(self, *, stop_work: bool) -> None:
        sorter = self._sorter
        sorter.runs.pop(self._trace, None)
        sorter.expect_leftovers |= not self._got_final
        if not sorter.runs and sorter.task:
            sorter.task.cancel()
            sorter.task = None
        if stop_work:
            with contextlib.suppress(RuntimeError):  # the flow has been stopped already
                await self._flow.cancel(self._trace)
