"""Describes the shape that JSON-like configuration must have, and finds where it differs.

A shape is a function that takes a value and its path, and yields the problems in that value. No
message repeats a value unless it is a name from a fixed list, since any other could be a key.
"""

import difflib
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

from astromesh_adk.exceptions import ConfigurationError

_MOST_SHOWN = 20


class Problem(NamedTuple):
    path: str
    text: str
    unknown_key: bool = False


Shape: TypeAlias = Callable[[Any, str], Iterable[Problem]]


def refuse(problems: Iterable[Problem], subject: str, advice: str = "") -> None:
    """Raises `ConfigurationError`, with a line for each problem, if there are any."""
    lines: list[str] = []
    for problem in problems:
        if len(lines) == _MOST_SHOWN:
            lines.append("There are more problems after these.")
            break
        lines.append(f"{problem.path} {problem.text}")
    if lines:
        raise ConfigurationError("\n  ".join([f"{subject}:", *lines, *filter(None, [advice])]))


def nearest(word: str, choices: Collection[str]) -> str:
    """Returns a sentence with the choice that is spelt most like `word`, or else with them all."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.7)
    close += [choice for choice in by_lower_case if len(word) > 2 and word.lower() in choice]
    if close:
        return f"Did you mean {by_lower_case[close[0]]!r}?"
    return f"The choices are {', '.join(sorted(choices))}." if 0 < len(choices) <= 25 else ""


def value_that(test: Callable[[Any], object], wanted: str) -> Shape:
    def check(value: Any, path: str) -> Iterator[Problem]:
        if not test(value):
            yield _wrong(value, path, wanted)

    return check


def matching(pattern: str, wanted: str) -> Shape:
    compiled = re.compile(pattern, re.DOTALL)
    return value_that(lambda value: isinstance(value, str) and compiled.fullmatch(value), wanted)


anything = value_that(lambda _: True, "")
text = value_that(lambda value: isinstance(value, str), "text (in YAML, put it in quotes)")
word = matching(r"\s*\S.*", "text that is not blank (in YAML, put it in quotes)")
flag = value_that(lambda value: type(value) is bool, "true or false")
count = value_that(lambda value: type(value) is int and value > 0, "a whole number above 0")
number = value_that(lambda value: type(value) in (int, float), "a number")
seconds = value_that(lambda value: type(value) in (int, float) and value > 0, "seconds above 0")
mapping = value_that(lambda value: isinstance(value, Mapping), "a mapping")


def one_of(*choices: str, advice: Mapping[str, str] | None = None) -> Shape:
    """`advice` explains the wrong values for which a nearest spelling would be no help."""

    def check(value: Any, path: str) -> Iterator[Problem]:
        if not isinstance(value, str):
            yield _wrong(value, path, f"one of {', '.join(choices)}")
        elif value not in choices:
            hint = (advice or {}).get(value) or nearest(value, choices)
            yield Problem(path, f"cannot be {_shown(value)!r}. {hint}")

    return check


def list_of(shape: Shape, *, filled: bool = False) -> Shape:
    def check(value: Any, path: str) -> Iterator[Problem]:
        if not isinstance(value, list | tuple) or (filled and not value):
            yield _wrong(value, path, "a list with at least one entry" if filled else "a list")
            return
        for index, entry in enumerate(value):
            yield from shape(entry, f"{path}[{index}]")

    return check


def mapping_of(shape: Shape) -> Shape:
    """Returns the shape of a mapping whose keys are the user's own."""

    def check(value: Any, path: str) -> Iterator[Problem]:
        if not isinstance(value, Mapping):
            yield _wrong(value, path, "a mapping")
            return
        for key, entry in value.items():
            yield from shape(entry, f"{path}.{_shown(key)}")

    return check


def all_of(*shapes: Shape) -> Shape:
    """Applies each shape in turn, so that a later one can rely on the values being well formed."""

    def check(value: Any, path: str) -> Iterator[Problem]:
        for shape in shapes:
            well_formed = True
            for problem in shape(value, path):
                well_formed &= problem.unknown_key
                yield problem
            if not well_formed:
                return

    return check


class Fields:
    """The shape of a mapping with fixed keys.

    Args:
        known: Each key's shape.
        required: The keys that must be there.
        advice: Explains the wrong keys for which a nearest spelling would be no help.
        rule: A check across the keys, which runs only if their values are well formed.
    """

    def __init__(
        self,
        known: Mapping[str, Shape],
        required: Collection[str] = (),
        *,
        advice: Mapping[str, str] | None = None,
        rule: Shape = anything,
    ) -> None:
        self.known = known
        self._required = required
        self._advice = advice or {}
        self._check = all_of(self._check_keys, rule)

    def __call__(self, value: Any, path: str) -> Iterable[Problem]:
        return self._check(value, path)

    def _check_keys(self, value: Any, path: str) -> Iterator[Problem]:
        if not isinstance(value, Mapping):
            yield _wrong(value, path, "a mapping")
            return
        prefix = f"{path}." if path else ""
        for key, entry in value.items():
            if key in self.known:
                yield from self.known[key](entry, prefix + key)
            else:
                message = f"is not a key that the node reads. {self._hint(str(key), prefix)}"
                yield Problem(prefix + _shown(key), message, unknown_key=True)
        for key in self._required:
            if key not in value:
                yield Problem(prefix + key, "is missing.")

    def _hint(self, key: str, prefix: str) -> str:
        homes = [name for name, shape in self.known.items() if key in getattr(shape, "known", ())]
        if homes and key not in self._advice:
            return f"It belongs under {' or '.join(prefix + home for home in homes)}."
        return self._advice.get(key) or nearest(key, self.known)


def chosen_by(
    key: str, shapes: Mapping[str, Shape], advice: Mapping[str, str] | None = None
) -> Shape:
    """Returns the shape of a mapping in which one key, such as `type`, decides about the rest."""
    choice = one_of(*shapes, advice=advice)

    def check(value: Any, path: str) -> Iterable[Problem]:
        if not isinstance(value, Mapping):
            example = value if isinstance(value, str) and value in shapes else next(iter(shapes))
            return [_wrong(value, path, f"a mapping, such as {{{key}: {example}}}")]
        if key not in value:
            return [Problem(f"{path}.{key}", f"is missing. It is one of {', '.join(shapes)}.")]
        return [*choice(value[key], f"{path}.{key}")] or shapes[value[key]](value, path)

    return check


def _wrong(value: Any, path: str, wanted: str) -> Problem:
    if value is None:
        return Problem(path, f"is empty. Remove it, or give it {wanted}.")
    return Problem(path, f"must be {wanted}.")


def _shown(name: object) -> str:
    """`{api_key:SECRET}` without its space is one YAML key, so only a name's start is shown."""
    return re.sub(r"(?s)(?:(?<=[:=\s])|(?<=^.{32})).+", "...", str(name), count=1)
