"""The value of `Agent.stream` and `Agent.stream_sync`."""

from collections.abc import AsyncGenerator
from typing import Generic

from astromesh_adk._agent.call import Call
from astromesh_adk._agent.runtime import LocalRuntime
from astromesh_adk._concurrency.background_async import AsyncBackgroundIterator, EventSink
from astromesh_adk._core.chunks import StreamChunk, next_chunk
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.limits import DEFAULT_MAX_BYTES
from astromesh_adk._core.results import OutputT, RunResult, StreamEvent
from astromesh_adk._run.execute_async import execute
from astromesh_adk.exceptions import ConfigurationError


class AsyncRunStream(AsyncBackgroundIterator[StreamEvent], Generic[OutputT]):
    """A run's events: `token`s and `step`s, then one `done`.

    The run starts at the first read. Closing the stream, or dropping it, ends the connection.
    Reading raises what `Agent.run` raises.
    """

    def __init__(self, call: Call) -> None:
        target = call.target
        url, limit = None, DEFAULT_MAX_BYTES
        if isinstance(target, Endpoint):
            url, limit = target.url, target.max_bytes
        elif isinstance(target, LocalRuntime):
            limit = target.options["max_bytes"]
        sink: EventSink[StreamEvent] = EventSink(url, limit)
        finished: list[RunResult[OutputT]] = []

        async def produce() -> None:
            finished.append(await execute(call, sink))
            sink.emit(StreamEvent("done", result=finished[0]))

        super().__init__(sink, produce)
        self._finished = finished

    @property
    def result(self) -> RunResult[OutputT]:
        """The run's result, after `done`.

        Raises:
            ConfigurationError: The run has not finished, or it failed or was closed first.
        """
        if not self._finished:
            raise ConfigurationError("The stream has no result: it has not reached its `done`")
        return self._finished[0]

    async def text(self) -> AsyncGenerator[str, None]:
        """The text of each token. A node's tokens include its thoughts: see `result.answer`.

        Raises:
            ADKError: As `Agent.run`.
        """
        async with self:
            async for event in self:
                if event.type == "token":
                    yield event.content

    async def chunks(self, *, details: bool = False) -> AsyncGenerator[StreamChunk, None]:
        """One chunk for each event, holding only what a browser may see.

        A token has its text, a step has `meta["tool"]`, and the last chunk `meta["answer"]`.
        `details` adds each tool's `arguments`, and the run's `tokens`, `cost` and `session_id`.

        Raises:
            ADKError: As `Agent.run`.
        """
        chunk = None
        async with self:
            async for event in self:
                yield (chunk := next_chunk(event, chunk, details))
