# Generated from astromesh_adk/_async/run_stream.py by scripts/make_sync.py. Do not edit.
"""What `Agent.stream` and `Agent.stream_sync` give."""

from collections.abc import Generator
from typing import Generic

from astromesh_adk._protocol.browser import next_chunk
from astromesh_adk._sync.feed import Feed, Outlet
from astromesh_adk._sync.runs import execute
from astromesh_adk._values.call import Call
from astromesh_adk._values.chunks import StreamChunk
from astromesh_adk._values.connection import DEFAULT_MAX_BYTES, Connection
from astromesh_adk._values.results import OutputT, RunResult, StreamEvent
from astromesh_adk._values.runtime import LocalRuntime
from astromesh_adk.exceptions import ConfigurationError


class RunStream(Feed[StreamEvent], Generic[OutputT]):
    """A run's events: `token`s and `step`s, then one `done`.

    The run starts at the first read. Closing the stream, or dropping it, ends the connection.
    Reading raises what `Agent.run` raises.
    """

    def __init__(self, call: Call) -> None:
        target = call.target
        url, limit = None, DEFAULT_MAX_BYTES
        if isinstance(target, Connection):
            url, limit = target.url, target.max_bytes
        elif isinstance(target, LocalRuntime):
            limit = target.options["max_bytes"]
        outlet: Outlet[StreamEvent] = Outlet(url, limit)
        finished: list[RunResult[OutputT]] = []

        def produce() -> None:
            finished.append(execute(call, outlet))
            outlet.emit(StreamEvent("done", result=finished[0]))

        super().__init__(outlet, produce)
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

    def text(self) -> Generator[str, None]:
        """The text of each token. A node's tokens include its thoughts: see `result.answer`.

        Raises:
            ADKError: As `Agent.run`.
        """
        with self:
            for event in self:
                if event.type == "token":
                    yield event.content

    def chunks(self, *, details: bool = False) -> Generator[StreamChunk, None]:
        """One chunk for each event, holding only what a browser may see.

        A token has its text, a step has `meta["tool"]`, and the last chunk `meta["answer"]`.
        `details` adds each tool's `arguments`, and the run's `tokens`, `cost` and `session_id`.

        Raises:
            ADKError: As `Agent.run`.
        """
        chunk = None
        with self:
            for event in self:
                yield (chunk := next_chunk(event, chunk, details))
