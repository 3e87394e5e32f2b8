"""Reads a tool's description, and its parameters', from a Google, Sphinx or NumPy docstring."""

import re
from typing import NamedTuple

_FIRST_SECTION = re.compile(
    r"^(?:(?:Args|Arguments|Parameters|Returns|Raises|Yields)(?::|\n-{3,})\s*$|:(?:param|return))",
    re.MULTILINE,
)
# In each style, the text runs on over the lines that are indented further.
_STYLES = (
    r"^():param (?:[^:\n]+ )?{name}:(.*(?:\n +.+)*)",
    r"^( +){name}(?: \(.*?\))?:(.*(?:\n\1 +.+)*)",
    r"^(){name}(?: : .*)?((?:\n +.+)+)",
)


class Docstring(NamedTuple):
    description: str


def read_docstring(docstring: str | None) -> Docstring:
    return Docstring(_FIRST_SECTION.split(docstring or "", maxsplit=1)[0].strip())


def parameter_text(docstring: str, name: str) -> str:
    for style in _STYLES:
        if found := re.search(style.format(name=name), docstring, re.MULTILINE):
            return " ".join(found[2].split())
    return ""
