# Generated from stream_async.py by scripts/make_sync.py. Do not edit.
"""The value of `Agent.stream` and `Agent.stream_sync`."""

from collections.abc import Generator
from typing import Generic

from astromesh_adk._agent.call import Call
from astromesh_adk._agent.fakes import FakeAgents
from astromesh_adk._agent.runtime import LocalRuntime
from astromesh_adk._concurrency.background_sync import BackgroundIterator, EventSink
from astromesh_adk._core.chunks import StreamChunk, next_chunk
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.limits import DEFAULT_MAX_BYTES
from astromesh_adk._core.partial import partial_run
from astromesh_adk._core.results import OutputT, RunResult, StreamEvent
from astromesh_adk._remote.requests import check_via
from astromesh_adk._run.execute_sync import execute
from astromesh_adk._run.fake_answers import stands_for_a_node
from astromesh_adk._teams.team import Team, answering_members
from astromesh_adk.exceptions import ConfigurationError


class _SinkWithoutSteps(EventSink[StreamEvent]):
    def emit(self, item: StreamEvent, size: int = 0) -> None:
        if item.type != "step":
            super().emit(item, size)


class RunStream(BackgroundIterator[StreamEvent], Generic[OutputT]):
    """A run's events: `token`, `step` and, if asked for, `tool_result`, and then one `done`.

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
        kind: type[EventSink[StreamEvent]] = EventSink if call.stream_steps else _SinkWithoutSteps
        sink = kind(url, limit)
        finished: list[RunResult[OutputT]] = []
        unfinished: list[RunResult | None] = []

        def produce() -> None:
            try:
                finished.append(execute(call, sink))
            except BaseException as error:
                unfinished.append(partial_run(error))
                raise
            sink.emit(StreamEvent("done", result=finished[0]))

        super().__init__(sink, produce)
        self._call = call
        self._finished = finished
        self._unfinished = unfinished  # for whoever stopped the run, as they do not get its error
        if url or (isinstance(target, FakeAgents) and stands_for_a_node(call)):
            check_via(call)

    @property
    def result(self) -> RunResult[OutputT]:
        """The run's result, once the stream has reached `done`.

        Raises:
            ConfigurationError: The run has not finished, or it failed or was closed first.
        """
        if not self._finished:
            raise ConfigurationError("The stream has no result: it has not reached its `done`")
        return self._finished[0]

    def text(self) -> Generator[str, None]:
        """Yields the text of each token.

        That includes what the model says before it calls a tool. `result.answer` does not. Of a
        team, it yields only the text of the member that writes the answer.

        Raises:
            ADKError: As `Agent.run`.
        """
        speakers = {None, *answering_members(self._call.agent)}
        spoke = False
        with self:
            for event in self:
                if event.type == "token" and event.agent in speakers:
                    spoke = True
                    yield event.content
                elif event.result and isinstance(self._call.agent, Team) and not spoke:
                    yield event.result.answer

    def chunks(self, *, details: bool = False) -> Generator[StreamChunk, None]:
        """Yields one chunk for each event, holding only what a browser may see.

        A token has its text, a step has `meta["tool"]`, and the last chunk `meta["answer"]`.
        `details` adds each tool's `arguments`, and the run's `tokens`, `cost` and `session_id`.

        Raises:
            ADKError: As `Agent.run`.
        """
        chunk = None
        with self:
            for event in self:
                yield (chunk := next_chunk(event, chunk, details))
