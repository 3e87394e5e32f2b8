"""Gives each caller of a PenguiFlow flow its own stream.

All callers of such a flow share one output queue, and its `fetch(trace_id=)` loses chunks. So
one task reads plain `fetch()` and sorts what comes by trace id.
"""

import asyncio
import contextlib
import copy
import weakref
from collections import deque
from typing import Any

from astromesh_adk._concurrency.tasks_asyncio import Signal
from astromesh_adk._core.chunks import is_chunk
from astromesh_adk._core.ids import new_id
from astromesh_adk.exceptions import ADKError, ConfigurationError

_ENOUGH_UNREAD = 64
_MAX_UNREAD = 100_000


class _Sorter:
    def __init__(self) -> None:
        self.runs: dict[str, ForeignRun] = {}
        self.recent_traces: deque[str] = deque(maxlen=1024)
        # Runs that may yet give a final payload, including those whose callers have left.
        self.finals_due = 0
        self._task: asyncio.Task[None] | None = None

    def keep_fetching(self, flow: Any) -> None:
        if (self._task is None or self._task.done()) and self._is_wanted():
            self._task = asyncio.create_task(self._fetch(flow))
            # Cancelling a fetch can lose the next item, so only the flow's own stop does that.
            flow.register_external_task(new_id(), self._task)

    async def _fetch(self, flow: Any) -> None:
        try:
            while self._is_wanted():
                self._sort(await flow.fetch())
        except BaseException as error:
            for run in self.runs.values():
                run.deliver(
                    error if isinstance(error, Exception) else ADKError("The flow was stopped")
                )
            if not isinstance(error, Exception):
                raise

    def _is_wanted(self) -> bool:
        return any(
            run.is_waiting and len(run.unread) < _ENOUGH_UNREAD for run in self.runs.values()
        )

    def _sort(self, item: Any) -> None:
        only_one_due = self.finals_due == 1
        if not is_chunk(getattr(item, "payload", item)):
            self.finals_due = max(0, self.finals_due - 1)
        if trace := getattr(item, "trace_id", None) or getattr(item, "stream_id", None):
            if (run := self.runs.get(trace)) and run.is_waiting:
                run.deliver(item)
            return
        # A bare value. A guess at whose it is could give one caller another's answer.
        for run in [run for run in self.runs.values() if run.is_waiting]:
            if only_one_due and (run.saw_terminal or not run.passed_a_value):
                run.deliver(item)
            elif only_one_due or run.saw_terminal:
                run.deliver(ConfigurationError(_UNTRACEABLE))
            else:
                run.passed_a_value = True


_UNTRACEABLE = (
    "A node returned a bare value while several runs were unfinished, so whose it is cannot be "
    "told. Return message.model_copy(update={'payload': value}) instead."
)
_sorters: weakref.WeakKeyDictionary[Any, _Sorter] = weakref.WeakKeyDictionary()


class ForeignRun:
    """One caller's share of such a flow. It offers what `stream_flow` uses of a `FlowRun`."""

    reports_end = False

    def __init__(self, flow: Any, wants_final: bool) -> None:
        if not hasattr(flow, "register_external_task"):
            raise ConfigurationError(
                "stream_flow takes a flow of streaming.create(), or PenguiFlow's"
            )
        self.unread: deque[Any] = deque()
        self.is_waiting = True
        self.saw_terminal = False
        self.passed_a_value = False
        self._wants_final = wants_final
        self._flow = flow
        self._sorter = _sorters.setdefault(flow, _Sorter())
        self._changed = Signal()
        self._trace = ""

    async def start(self, message: Any, to: Any) -> None:
        sorter = self._sorter
        if message.trace_id in sorter.runs or message.trace_id in sorter.recent_traces:
            message = copy.copy(message)
            message.trace_id = new_id()
        self._trace = message.trace_id
        sorter.recent_traces.append(self._trace)
        sorter.runs[self._trace] = self
        sorter.finals_due += 1
        sorter.keep_fetching(self._flow)
        await self._flow.emit(message, to=to)

    def deliver(self, item: Any) -> None:
        if len(self.unread) == _MAX_UNREAD:
            # The flow cannot hold back one producer, and waiting would stall every caller.
            item = ADKError(f"This stream fell {_MAX_UNREAD:,} chunks behind the flow's others")
            self.unread.clear()
        payload = getattr(item, "payload", item)
        self.saw_terminal = is_chunk(payload) and payload.done
        self.is_waiting = is_chunk(payload) and (self._wants_final or not payload.done)
        self.unread.append(item)
        self._changed.notify()

    async def wait_ready(self, seconds: float | None) -> bool:
        return bool(self.unread) or await self._changed.wait_until(lambda: self.unread, seconds)

    async def get(self) -> Any:
        await self.wait_ready(None)
        item = self.unread.popleft()
        self._sorter.keep_fetching(self._flow)
        if isinstance(item, Exception):
            raise item
        return item

    async def leave(self, *, stop_work: bool) -> None:
        self._sorter.runs.pop(self._trace, None)
        if stop_work:
            with contextlib.suppress(RuntimeError):  # the flow has been stopped already
                await self._flow.cancel(self._trace)
