"""Finds the JSON values in a model's answer, among its prose, fences and thoughts."""

import re
from typing import NamedTuple

import msgspec

from astromesh_adk._core.json import DECODE_ERRORS

_THOUGHT = r"(?:think|thinking|thought|reasoning)"
_OUTSIDE_A_VALUE = re.compile(
    rf"""(?P<thought><{_THOUGHT}>.*?(?:</{_THOUGHT}>|\Z)|</{_THOUGHT}>)
    | (?P<fence>```(?:json\w*|[a-z]+(?=\s))?)
    | (?P<value>\{{\s*(?:["'}}]|\w+\s*:|\Z)
        | (?:(?<!\w)|(?<=```json))\[\s*(?:[][{{"'\d-]|true|false|null|\Z))""",
    re.DOTALL | re.IGNORECASE | re.VERBOSE,
)
_INSIDE_A_VALUE = re.compile(rf'"(?:[^"\\\n]|\\.)*+"?|[][{{}}]|```|</{_THOUGHT}>')
# Prose holds these too: a footnote's number, a range, a check box, a placeholder.
_COULD_BE_PROSE = re.compile(r"\{\s*\}|\[[^\]\[{\"]*\]")


class Candidate(NamedTuple):
    """Text that is JSON, or that starts as JSON does."""

    text: str
    fenced: bool

    @property
    def could_be_prose(self) -> bool:
        return not self.fenced and _COULD_BE_PROSE.fullmatch(self.text) is not None


def candidates_in(answer: str) -> list[Candidate]:
    """Returns the outermost values that follow the model's thoughts, in order."""
    answer = answer.removeprefix("\ufeff")
    if _is_json(answer):
        return [Candidate(answer, True)]
    found: list[Candidate] = []
    position = thoughts_end = 0
    fence_start: int | None = None
    while match := _OUTSIDE_A_VALUE.search(answer, position):
        position = match.end()
        if match["thought"]:
            found, thoughts_end, fence_start = [], position, None
        elif match["value"]:
            position = _end_of_value(answer, match.start())
            found.append(Candidate(answer[match.start() : position], fence_start is not None))
        elif fence_start is None:
            fence_start = position
        else:
            block = answer[fence_start : match.start()].strip()
            if not block.startswith(("{", "[")) and _is_json(block):
                found.append(Candidate(block, True))
            fence_start = None
    if thoughts_end and _is_json(answer[thoughts_end:]):
        return [Candidate(answer[thoughts_end:], True)]
    return found


def _end_of_value(answer: str, start: int) -> int:
    """A value that is never closed runs to a fence or to the end, so no part passes for it."""
    depth = 0
    for token in _INSIDE_A_VALUE.finditer(answer, start):
        if token[0][0] in "`<":
            return token.start()
        depth += (token[0] in "[{") - (token[0] in "]}")
        if not depth:
            return token.end()
    return len(answer)


def _is_json(text: str) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except DECODE_ERRORS:
        return False
    return True
