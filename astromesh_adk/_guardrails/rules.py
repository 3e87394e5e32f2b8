"""The five types of guardrail, described once for local runs and for the manifest check."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from astromesh_adk._core import shapes
from astromesh_adk._core.shapes import Fields, Problem, Shape

SIDES = ("input", "output")

_NO_CLASSIFIER = "The node has no classifier: list what to refuse, or use the system prompt."


@attrs.frozen
class RuleType:
    """One type of guardrail.

    Attributes:
        sides: Where a rule of this type may stand.
        actions: What it can do. The first is the default.
        keys: Its own keys, beside `type`, `action` and `message`.
        needs: It does nothing unless one of these keys has a value.
    """

    sides: tuple[str, ...]
    actions: tuple[str, ...]
    keys: Mapping[str, Shape] = attrs.field(factory=dict)
    needs: tuple[str, ...] = ()


def _one_or_more(shape: Shape) -> Shape:
    several = shapes.list_of(shape)
    return lambda value, path: (shape if isinstance(value, str) else several)(value, path)


def _regular_expression(pattern: str, path: str) -> Iterator[Problem]:
    try:
        if re.compile(pattern, re.IGNORECASE).search(""):
            yield Problem(path, "matches empty text, so it would filter every answer.")
    except (re.error, OverflowError, RecursionError) as error:
        advice = "Plain words go in forbidden_keywords."
        yield Problem(path, f"is not a regular expression: {error}. {advice}")


_words = _one_or_more(shapes.word)
_patterns = _one_or_more(shapes.all_of(shapes.text, _regular_expression))

RULE_TYPES = {
    "pii_detection": RuleType(SIDES, ("redact", "block", "warn")),
    "topic_filter": RuleType(
        ("input",),
        ("warn", "block"),
        {"blocked_topics": _words, "forbidden_topics": _words},
        needs=("blocked_topics", "forbidden_topics"),
    ),
    "max_length": RuleType(
        ("input",),
        ("truncate", "block"),
        {"max_chars": shapes.count, "max_characters": shapes.count},
    ),
    "content_filter": RuleType(
        ("output",),
        ("redact", "block"),
        {"forbidden_keywords": _words, "blocked_patterns": _patterns},
        needs=("forbidden_keywords", "blocked_patterns"),
    ),
    "cost_limit": RuleType(
        SIDES,
        ("block",),
        {"max_tokens_per_turn": shapes.count, "count": shapes.one_of("output", "total")},
        needs=("max_tokens_per_turn",),
    ),
}


def _rule_shape(kind: RuleType) -> Shape:
    def has_work(rule: Mapping[str, Any], path: str) -> Iterator[Problem]:
        if kind.needs and not any(map(rule.get, kind.needs)):
            yield Problem(path, f"does nothing without {' or '.join(kind.needs)}.")
        if "max_chars" in rule and "max_characters" in rule:
            yield Problem(f"{path}.max_characters", "is another name for max_chars: keep one.")

    common = {"type": shapes.text, "action": shapes.one_of(*kind.actions), "message": shapes.word}
    advice = {"allowed_topics": _NO_CLASSIFIER, "blocked_categories": _NO_CLASSIFIER}
    if "forbidden_keywords" in kind.keys:
        advice["blocked_keywords"] = "Did you mean 'forbidden_keywords'?"
    return Fields({**common, **kind.keys}, advice=advice, rule=has_work)


def _side_shape(side: str) -> Shape:
    here = {name: _rule_shape(kind) for name, kind in RULE_TYPES.items() if side in kind.sides}
    elsewhere = {
        name: f"That rule is for {kind.sides[0]} only." for name, kind in RULE_TYPES.items()
    }
    return shapes.list_of(shapes.chosen_by("type", here, elsewhere))


def _one_kind_of_budget(guardrails: Mapping[str, Any], path: str) -> Iterator[Problem]:
    rules = [rule for side in SIDES for rule in guardrails.get(side, ())]
    if len({rule.get("count", "output") for rule in rules if rule["type"] == "cost_limit"}) > 1:
        yield Problem(path, "has cost limits that count differently, and only one would apply.")


GUARDRAILS = Fields({side: _side_shape(side) for side in SIDES}, rule=_one_kind_of_budget)


def spelled_out(guardrails: Any) -> Any:
    """Returns a definition's guardrails in a manifest's form.

    In Python, a side may be a single rule, and a rule may be just the name of its type.
    """
    if not isinstance(guardrails, Mapping):
        return guardrails
    sides = {}
    for side, rules in guardrails.items():
        listed = rules if isinstance(rules, list | tuple) else [rules]
        if rules:
            sides[side] = [{"type": rule} if isinstance(rule, str) else rule for rule in listed]
    return sides
