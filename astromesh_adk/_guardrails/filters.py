"""Applies guardrails to text, with the same outcome as a node."""

import functools
import json
import re
from collections.abc import Mapping
from typing import Any

import attrs

from astromesh_adk._core.json import encode
from astromesh_adk._core.results import RunResult
from astromesh_adk._core.shapes import refuse
from astromesh_adk._guardrails.rules import GUARDRAILS, RULE_TYPES, SIDES, spelled_out
from astromesh_adk.exceptions import ConfigurationError

WITHHELD = "[blocked by guardrail]"

_DEFAULT_MESSAGE = "I can't help with that request."
_DEFAULT_MAX_CHARS = 10_000
_BLOCK_REASONS = {
    "pii_detection": "pii detected",
    "topic_filter": "blocked topic",
    "max_length": "input too long",
    "content_filter": "pattern matched",
}
# A plain search would start again at each letter of a long word, and take quadratic time. This
# one starts only where a word does, and so takes addresses that touch ("a@b.c+d@e.f") together.
_EMAILS = re.compile(r"(?<![\w.+-])(?:[\w.+-]++@[\w-]++\.[\w.-]++)++")
_NUMBERS = {
    "[REDACTED_PHONE]": re.compile(r"\b(?:\d{3}[-.]?){2}\d{4}\b"),
    "[REDACTED_SSN]": re.compile(r"\b\d{3}-\d\d-\d{4}\b"),
    "[REDACTED_CC]": re.compile(r"\b(?:\d{4}[\s-]?){3}\d{4}\b"),
}
_FOUR_DIGITS = re.compile(r"\d{4}")


class Blocked(Exception):
    """A rule has stopped the run. It becomes a result, and never reaches the caller."""

    def __init__(self, direction: str, rule: "Rule", reason: str) -> None:
        super().__init__(f"The guardrail {rule.type} stopped the run: {reason}")
        self.answer = rule.message
        self.guardrail = {"direction": direction, "rule": rule.type, "reason": reason}

    def result(self) -> RunResult:
        return RunResult(self.answer, blocked=True, guardrail=self.guardrail)


@attrs.frozen
class Rule:
    """One guardrail, ready to apply.

    Attributes:
        limit: The characters of a `max_length`, or the tokens of a `cost_limit`.
        counts_input: Whether a `cost_limit` counts input tokens too.
        word_by_word: Whether it can be applied to each word of a stream in turn.
    """

    type: str
    action: str
    message: str
    topics: tuple[str, ...]
    patterns: tuple[re.Pattern[str], ...]
    limit: int
    counts_input: bool
    word_by_word: bool

    def find(self, text: str) -> tuple[str, int]:
        """Returns the text without what this rule objects to, and the number of such places."""
        if self.type == "pii_detection":
            return _without_personal_data(text)
        if self.type == "max_length":
            return text[: self.limit], len(text) > self.limit
        if self.type == "topic_filter":
            folded = text.casefold()
            return text, any(topic in folded for topic in self.topics)
        found = 0
        for pattern in self.patterns:
            text, count = pattern.subn("[FILTERED]", text)
            found += count
        return text, found


@attrs.frozen
class Guardrails:
    """An agent's rules for each side, and the strictest of its cost limits."""

    input: tuple[Rule, ...] = ()
    output: tuple[Rule, ...] = ()
    budget: Rule | None = None

    @property
    def filters_output(self) -> bool:
        return any(rule.action != "warn" for rule in self.output)

    def apply(self, side: str, text: str) -> tuple[str, dict[str, Any]]:
        """Returns the filtered text and the attributes for its span, or raises `Blocked`."""
        rules = self.input if side == "input" else self.output
        redactions = warnings = 0
        for rule in rules:
            filtered, found = rule.find(text)
            if found and rule.action == "block":
                raise Blocked(side, rule, _BLOCK_REASONS[rule.type])
            if rule.action == "warn":
                warnings += bool(found)
            else:
                text = filtered
                redactions += found if rule.action == "redact" else 0
        types = [rule.type for rule in rules]
        return text, {"rules": types, "redactions": redactions, "warnings": warnings}

    def shown(self, text: str, blocked: str = WITHHELD) -> str:
        """Returns what may be seen of a thought or of a tool's result. Neither stops a run."""
        try:
            return self.apply("output", text)[0] if text and self.output else text
        except Blocked:
            return blocked

    def shown_step(self, step: dict[str, Any]) -> dict[str, Any]:
        texts = step.keys() & {"thought", "observation", "result"} if self.output else ()
        return step | {field: self.shown(step[field]) for field in texts}

    def shown_run(self, result: RunResult) -> RunResult:
        """Returns a finished run as the output rules leave it, or raises `Blocked`."""
        answer, _ = self.apply("output", result.answer)
        return attrs.evolve(result, answer=answer, steps=list(map(self.shown_step, result.steps)))


_NO_GUARDRAILS = Guardrails()


def read_guardrails(guardrails: Any) -> Guardrails:
    """Returns a definition's rules, and refuses any that a node would skip."""
    if not guardrails:
        return _NO_GUARDRAILS
    return _from_json(encode(spelled_out(guardrails), "guardrails"))


def admitted_query(guardrails: Any, query: str) -> str:
    """Returns the query as the run itself will see it, for a tool that is called outside it."""
    try:
        return read_guardrails(guardrails).apply("input", query)[0]
    except (Blocked, ConfigurationError):  # the run itself decides about these
        return query


def shown_result(guardrails: Any, text: str) -> str:
    """Returns what the caller may see of a tool's result that no run has filtered."""
    try:
        return read_guardrails(guardrails).shown(text)
    except ConfigurationError:  # for rules that only a newer node knows
        return WITHHELD


@functools.lru_cache(maxsize=256)
def _from_json(encoded: bytes) -> Guardrails:
    given = json.loads(encoded)
    refuse(GUARDRAILS(given, "guardrails"), "These guardrails would not work as written")
    sides = [[_rule(entry) for entry in given.get(side, ())] for side in SIDES]
    budgets = [rule for rules in sides for rule in rules if rule.type == "cost_limit"]
    on_input, on_output = (tuple(r for r in rules if r.type != "cost_limit") for rules in sides)
    return Guardrails(on_input, on_output, min(budgets, key=lambda rule: rule.limit, default=None))


def _rule(entry: Mapping[str, Any]) -> Rule:
    def listed(key: str) -> list[str]:
        value = entry.get(key, [])
        return [value] if isinstance(value, str) else value

    action = entry.get("action", RULE_TYPES[entry["type"]].actions[0])
    expressions, keywords = listed("blocked_patterns"), listed("forbidden_keywords")
    spans_words = bool(expressions) or any(keyword.split() != [keyword] for keyword in keywords)
    limits = map(entry.get, ("max_tokens_per_turn", "max_chars", "max_characters"))
    return Rule(
        type=entry["type"],
        action=action,
        message=entry.get("message", _DEFAULT_MESSAGE),
        topics=tuple(map(str.casefold, listed("blocked_topics") + listed("forbidden_topics"))),
        patterns=tuple(
            re.compile(pattern, re.IGNORECASE)
            for pattern in [*expressions, *map(re.escape, keywords)]
        ),
        limit=next(filter(None, limits), _DEFAULT_MAX_CHARS),
        counts_input=entry.get("count") == "total",
        word_by_word=action != "block" and not spans_words,
    )


def _without_personal_data(text: str) -> tuple[str, int]:
    found = 0
    if addresses := text.count("@"):
        text = _EMAILS.sub(lambda match: "[REDACTED_EMAIL]" * match[0].count("@"), text)
        found = addresses - text.count("@")
    for label, pattern in _NUMBERS.items() if _FOUR_DIGITS.search(text) else ():
        text, count = pattern.subn(label, text)
        found += count
    return text, found
