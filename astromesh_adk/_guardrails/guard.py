"""Holds one local run to its agent's guardrails."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeAlias

import attrs

from astromesh_adk._agent.call import Call
from astromesh_adk._core.results import RunResult
from astromesh_adk._guardrails.filters import Blocked, read_guardrails
from astromesh_adk.exceptions import ADKError, ModelError, OutputError

OnText: TypeAlias = Callable[[str], None]

# No match spans white space, except that a card's number may go on after a digit.
_UP_TO_LAST_GAP = re.compile(r".*\D\s", re.DOTALL)


class Recorder(Protocol):
    def span(self, name: str) -> contextlib.AbstractContextManager[dict[str, Any]]: ...
    def result(self, answer: str) -> RunResult: ...


class RunGuard:
    """Filters what goes into a run and what comes out of it.

    Attributes:
        rules: The agent's guardrails.
        query: The call's query, after the input rules.
        refused_query: Whether an input rule blocked it, so that it must not be remembered.
        content: The message for the model, with that query in it.
        block: What has stopped the run, if anything. It holds even if a handler catches it.
    """

    def __init__(self, call: Call, recorder: Recorder) -> None:
        self.rules = read_guardrails(call.agent.guardrails)
        self._recorder = recorder
        self.block: Blocked | None = None
        self.query = self._apply("input", call.query) if self.rules.input else call.query
        self.refused_query = self.block is not None
        self.content = (attrs.evolve(call, query=self.query) if self.rules.input else call).content

    @contextlib.contextmanager
    def model_call(self, on_text: OnText | None = None) -> Iterator[OnText | None]:
        """Raises `Blocked` if the budget is spent, or else yields `on_text` behind the rules."""
        if (budget := self.rules.budget) and not self.block:
            tokens = self._recorder.result("").tokens
            spent = tokens["output"] + tokens["input"] * budget.counts_input
            if spent >= budget.limit:
                reason = f"token budget {budget.limit} exceeded ({spent})"
                self.block = Blocked("run", budget, reason)
        if self.block:
            raise self.block
        if on_text and self.rules.filters_output:
            by_word = all(rule.word_by_word for rule in self.rules.output)
            held = _HeldText(lambda text: on_text(self.rules.shown(text, blocked="")), by_word)
            yield held.add
            held.release()
        else:
            yield on_text

    def final_answer(self, answer: str) -> str:
        """Returns the answer after the output rules, or the message of the rule that blocks."""
        if self.rules.output and not self.block:
            answer = self._apply("output", answer)
        return self.block.answer if self.block else answer

    def shown(self, text: str) -> str:
        return self.rules.shown(text)

    def released(self, result: RunResult) -> RunResult:
        """Takes out of a result's steps what the caller must not see, and marks a block."""
        if self.block:
            result.steps, result.blocked, result.guardrail = [], True, self.block.guardrail
        elif self.rules.output:
            result.steps = list(map(self.rules.shown_step, result.steps))
        return result

    def attach(self, error: ADKError, so_far: RunResult) -> None:
        """Gives an error the unfinished run, and takes from it any text that no rule has seen."""
        if not self.rules.filters_output:
            # An OutputError keeps the run that it is about, which a handler has started.
            error.result = error.result if isinstance(error, OutputError) else so_far
            return
        error.result = so_far
        if isinstance(error, ModelError) and isinstance(error.detail, dict):
            error.detail.pop("text", None)  # no rule can judge half a reply
        elif isinstance(error, ModelError) and isinstance(error.detail, list):
            error.detail = so_far.steps  # in place of a sub-agent's

    def _apply(self, side: str, text: str) -> str:
        with self._recorder.span(f"guardrails.{side}") as attributes:
            try:
                text, counts = self.rules.apply(side, text)
                attributes.update(counts)
            except Blocked as block:
                self.block, text = block, ""
                rule, reason = block.guardrail["rule"], block.guardrail["reason"]
                attributes.update(blocked_by=rule, reason=reason)
        return text


class _HeldText:
    """Keeps a streamed reply back until no later piece can change what the rules make of it."""

    def __init__(self, send: OnText, by_word: bool) -> None:
        self._send = send
        self._by_word = by_word
        self._pieces: list[str] = []
        self._last_character = " "

    def add(self, piece: str) -> None:
        if self._by_word and piece:
            gap = _UP_TO_LAST_GAP.match(self._last_character + piece)
            self._last_character = piece[-1]
            if gap:
                self._pieces.append(gap[0][1:])
                self.release()
                piece = piece[gap.end() - 1 :]
        self._pieces.append(piece)

    def release(self) -> None:
        self._send("".join(self._pieces))
        self._pieces.clear()
