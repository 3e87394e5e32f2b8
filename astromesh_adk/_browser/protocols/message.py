"""The rules for protocols that build an assistant's message from text, thoughts and tool calls.

Their clients can take nothing back, so only text that is known to be the answer goes out as text.
"""

import abc
import itertools
from collections import defaultdict, deque
from typing import Any, Literal, TypeAlias

from astromesh_adk._browser.formats import to_json
from astromesh_adk._browser.protocols.encoder import Encoder, Failure, Outline
from astromesh_adk._core.chunks import Chunk, result_summary
from astromesh_adk._core.results import PendingCall, RunResult, StreamEvent

Outcome: TypeAlias = Literal["completed", "failed", "rejected", "interrupted"]


def frames(*events: dict[str, Any]) -> str:
    return "".join(f"data: {to_json(event)}\n\n" for event in events)


class MessageEncoder(Encoder):
    def __init__(self, outline: Outline) -> None:
        super().__init__(outline)
        self._numbers = itertools.count(1)
        self._text_id: str | None = None
        self._text: list[str] = []
        # For each speaker, the tokens that may yet turn out to be the answer.
        self._held: dict[str | None, list[str]] = {}
        # A run's own call ids can be missing, or come again in the next turn, so calls get ours.
        self._running: dict[tuple[Any, ...], deque[str]] = defaultdict(deque)
        self._decided = outline.decided

    def event(self, event: StreamEvent) -> str:
        if event.type == "token":
            return self._settle_rejection() + self._token(event.content, event.agent)
        step = event.step or {}
        key = event.agent, step.get("id") or step.get("name")
        if event.type == "tool_result":
            waiting = self._running.get(key)
            return self._tool_result(waiting.popleft(), step) if waiting else ""
        earlier = self._settle_rejection() + self._close_text() + self._release(event.agent)
        if (decided := self._decided) and decided.tool == step.get("name"):
            # The page shows this call already, under the id that it approved.
            self._running[key].append(str(decided.id))
            self._decided = None
            return earlier
        self._running[key].append(call_id := self._new_id())
        arguments = step.get("arguments") if self.outline.details else None
        return earlier + self._call(call_id, str(step.get("name")), arguments or {}, event.agent)

    def chunk(self, chunk: Chunk) -> str:
        return self._show(chunk.text)

    def finish(self, result: RunResult) -> str:
        events = [self._settle_rejection(), self._close_calls("completed")]
        events.append(self._close_decided("failed"))  # approved, but never carried out
        for speaker, tokens in self._held.items():
            thought = "".join(tokens).removesuffix(result.answer)
            if not result.blocked and thought not in result.answer:
                events.append(self._thought(self._new_id(), thought, speaker))
        shown = "".join(self._text)
        if not result.answer.startswith(shown):
            events.append(self._close_text())
            shown = ""
        events += self._show(result.answer[len(shown) :]), self._close_text()
        call_id, call = self._offer(result.pending)
        events += call, self._finished(call_id, result_summary(result, self.outline.details))
        return "".join(events)

    def fail(self, failure: Failure) -> str:
        events = [self._close_text()]
        if failure.decision_stands:  # or else it stays open, and the page can send it again
            events += self._settle_rejection(), self._close_decided("interrupted")
        call_id, call = self._offer(failure.pending)
        events += self._close_calls("interrupted"), call, self._failed(call_id, failure.stopped)
        return "".join(events)

    def _offer(self, pending: PendingCall | None) -> tuple[str | None, str]:
        """Returns a pending call's id, and the events that show the call."""
        if pending is None:
            return None, ""
        call_id = pending.id or self._new_id()
        return call_id, self._call(call_id, pending.tool, pending.arguments or {}, None)

    def _token(self, text: str, speaker: str | None) -> str:
        tokens, earlier = self.outline.tokens, ""
        if speaker in tokens.live:
            return self._release_all() + self._show(text)
        if speaker not in self._held and not tokens.interleaved:
            earlier = self._release_all()
        elif tokens.whole:
            if self._held[speaker] == [text]:
                return ""
            earlier = self._release(speaker)
        self._held.setdefault(speaker, []).append(text)
        return earlier

    def _show(self, text: str) -> str:
        if not text:
            return ""
        opening = ""
        if self._text_id is None:
            self._text_id = self._new_id()
            opening = self._text_start(self._text_id)
        self._text.append(text)
        return opening + self._text_delta(self._text_id, text)

    def _close_text(self) -> str:
        text_id, self._text_id, self._text = self._text_id, None, []
        return self._text_end(text_id) if text_id else ""

    def _release(self, speaker: str | None) -> str:
        """Sends a speaker's held tokens as a thought, now that they are not the answer."""
        if text := "".join(self._held.get(speaker, ())):
            self._held[speaker] = []
            return self._thought(self._new_id(), text, speaker)
        return ""

    def _release_all(self) -> str:
        return "".join(map(self._release, list(self._held)))

    def _tool_result(self, call_id: str, step: dict[str, Any]) -> str:
        output = step.get("output") if self.outline.details else None
        return self._outcome(call_id, "completed" if step.get("ok") else "failed", output)

    def _settle_rejection(self) -> str:
        """Reports a rejection once the run goes on, which shows that it was accepted."""
        return "" if self.outline.approved else self._close_decided("rejected")

    def _close_decided(self, outcome: Outcome) -> str:
        decided, self._decided = self._decided, None
        return self._outcome(str(decided.id), outcome, None) if decided else ""

    def _close_calls(self, outcome: Outcome) -> str:
        """Ends the calls that got no result, or a page would show them running for ever."""
        running = itertools.chain.from_iterable(self._running.values())
        return "".join(self._outcome(call_id, outcome, None) for call_id in running)

    def _new_id(self) -> str:
        return f"{self.outline.turn_id}-{next(self._numbers)}"

    @abc.abstractmethod
    def _text_start(self, text_id: str) -> str: ...
    @abc.abstractmethod
    def _text_delta(self, text_id: str, text: str) -> str: ...
    @abc.abstractmethod
    def _text_end(self, text_id: str) -> str: ...
    @abc.abstractmethod
    def _thought(self, thought_id: str, text: str, speaker: str | None) -> str: ...
    @abc.abstractmethod
    def _call(self, call_id: str, name: str, arguments: Any, speaker: str | None) -> str: ...
    @abc.abstractmethod
    def _outcome(self, call_id: str, outcome: Outcome, output: str | None) -> str: ...
    @abc.abstractmethod
    def _finished(self, pending_id: str | None, summary: dict[str, Any]) -> str: ...
    @abc.abstractmethod
    def _failed(self, pending_id: str | None, stopped: bool) -> str: ...
