# Generated from turn_async.py by scripts/make_sync.py. Do not edit.
"""A run that feeds a response, and that goes on to its end if the browser leaves."""

import functools
from collections.abc import Callable, Generator
from typing import Any, Protocol

from astromesh_adk._browser.admission import unread_turns
from astromesh_adk._browser.events import log_failure, logger
from astromesh_adk._browser.host_threads import BROWSER_LEFT, guard_exit
from astromesh_adk._browser.options import HEARTBEAT, ResponseOptions
from astromesh_adk._browser.protocols.encoder import Encoder, Failure
from astromesh_adk._browser.request_thread import RequestThread
from astromesh_adk._concurrency.background_sync import (
    BackgroundIterator,
    delegate_calls,
    interrupt,
)
from astromesh_adk._concurrency.queue_sync import ClosableQueue
from astromesh_adk._concurrency.tasks_threads import Returns, Worker, within
from astromesh_adk._concurrency.user_code_threads import call_user
from astromesh_adk._core.chunks import Chunk
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.limits import DEFAULT_MAX_BYTES, too_large
from astromesh_adk._core.results import RunResult, StreamEvent
from astromesh_adk._core.usage import add_usage
from astromesh_adk.exceptions import ADKError

HOOK_SECONDS = 60.0
_SHUT_DOWN = "The run was stopped because the server is shutting down"


class Recorder(Protocol):
    """Keeps a copy of a turn's events, for other requests to read."""

    def open(self, stop: Callable[[str], None]) -> Returns[None]: ...
    def write(self, events: bytes) -> None: ...
    def end(self, last_events: bytes, outcome: RunResult | Exception) -> Returns[None]: ...


class Turn:
    """Reads a stream in the background, calls one hook at its end, and then sends the last events.

    The first read of `body` starts it.
    """

    def __init__(
        self,
        request: object,
        stream: BackgroundIterator[Any],
        encoder: Encoder,
        options: ResponseOptions,
        recorder: Recorder | None = None,
    ) -> None:
        self._request = request
        self._stream = stream
        self._encoder = encoder
        self._options = options
        self._recorder = recorder
        self._unsent: ClosableQueue[bytes] = ClosableQueue()
        self._request_thread = RequestThread(self._unsent.changed.notify)
        self._stop_error: ADKError | None = None
        self._is_over = False
        # A stop waits for an approved call, so that its user learns whether it happened.
        self._approved_call_is_open = encoder.outline.approved
        self._text: list[str] = []  # the answer so far
        delegate_calls(stream, self._request_thread.call)

    def body(self) -> Generator[bytes, None]:
        """Yields the response. Heartbeats keep proxies waiting, and find a browser that left."""
        unsent, calls = self._unsent, self._request_thread
        worker = Worker(self._run)
        try:
            while True:
                ended = unsent.ended  # read first: the last events may arrive in between
                if count := len(unsent):
                    yield b"".join([unsent.pop() for _ in range(count)])
                elif ended:
                    return
                elif calls.waiting:
                    calls.run_next()
                elif not unsent.changed.wait_until(
                    lambda: unsent.is_ready() or calls.waiting, self._options.heartbeat
                ):
                    yield HEARTBEAT
        except BROWSER_LEFT:
            # A server that shuts down waits for its requests only, so this one stays to the end.
            self._go_on_alone()
            worker.join(Deadline(None, None).left())
            raise
        finally:
            self._go_on_alone()

    def stop(self, reason: str) -> None:
        """Ends the run on purpose, unless it is over. `on_error` gets the reason."""
        if self._stop_error is None:
            self._stop_error = ADKError(reason)
        if not self._approved_call_is_open:
            interrupt(self._stream, self._stop_error)

    def shut_down(self) -> None:
        interrupt(self._stream, ADKError(_SHUT_DOWN))

    def _go_on_alone(self) -> None:
        self._unsent.abandon()
        self._request_thread.leave()
        unread_turns.add(self)
        if self._is_over:  # checked second: the turn may end in between
            unread_turns.discard(self)
        elif self._options.on_disconnect == "cancel":
            self.stop("The run was stopped because the browser left")

    def _run(self) -> None:
        try:
            with guard_exit(self):
                self._run_to_the_end()
        finally:
            self._is_over = True
            unread_turns.discard(self)
            self._unsent.end()

    def _run_to_the_end(self) -> None:
        try:
            with self._stream:
                self._send(self._encoder.open())
                if self._recorder:
                    self._recorder.open(self.stop)
                result = self._read()
            last_events = self._encoder.finish(result)
        except Exception as error:
            if (stopped := error is self._stop_error) and self._stop_error:
                self._stop_error.result = self._so_far()
            else:
                log_failure()
            self._end(self._encoder.fail(Failure.of(error, stopped)), error)
        except BaseException:  # the event loop is closing
            self._end(self._encoder.fail(Failure()), ADKError(_SHUT_DOWN))
            raise
        else:
            self._end(last_events, result)

    def _so_far(self) -> RunResult:
        """Returns the text of a run that was stopped, with its steps and usage if it knew them."""
        text = "".join(self._text)
        if not (run := next(iter(getattr(self._stream, "_unfinished", ())), None)):
            return RunResult(text, cost=None)
        add_usage(result := RunResult[None](text, run.steps, session_id=run.session_id), run)
        return result

    def _read(self) -> RunResult:
        for item in self._stream:
            if not isinstance(item, StreamEvent):
                result = self._take_chunk(item)
            elif not (result := item.result):
                self._take_event(item)
            if result:
                return result
        raise ADKError("The stream ended before its `done`")

    def _take_event(self, event: StreamEvent) -> None:
        self._send(self._encoder.event(event))
        if event.type == "step":
            self._text.clear()
        elif event.type == "tool_result":
            self._approved_call_is_open = False
            if self._stop_error:
                interrupt(self._stream, self._stop_error)
        elif event.agent in self._encoder.outline.tokens.live:
            self._text.append(event.content)

    def _take_chunk(self, chunk: Chunk) -> RunResult | None:
        self._send(self._encoder.chunk(chunk))
        self._text.append(chunk.text)
        if not chunk.done:
            return None
        answer = chunk.meta.get("answer")
        return RunResult(answer if isinstance(answer, str) else "".join(self._text), cost=None)

    def _send(self, text: str) -> None:
        if not (events := text.encode()):
            return
        if self._unsent.unread_bytes > DEFAULT_MAX_BYTES:
            raise too_large(None, "The response's unread backlog", DEFAULT_MAX_BYTES)
        if self._recorder:
            self._recorder.write(events)
        self._unsent.push(events, len(events))

    def _end(self, last_text: str, outcome: RunResult | Exception) -> None:
        last_events = last_text.encode()
        try:
            self._call_hook(outcome)
        finally:  # also after a hook's SystemExit, or the chat would stay locked
            if self._recorder:
                self._recorder.end(last_events, outcome)
            self._unsent.push(last_events, len(last_events))

    def _call_hook(self, outcome: RunResult | Exception) -> None:
        """Logs a hook's failure. The browser still gets its answer, or its call to approve."""
        name = "on_result" if isinstance(outcome, RunResult) else "on_error"
        if (hook := getattr(self._options, name)) is None:
            return
        try:
            with within(Deadline(HOOK_SECONDS, None)):
                call = functools.partial(hook, self._request, outcome)
                call_user(call, self._request_thread.submit)
        except Exception:
            logger.exception("%s failed", name)
