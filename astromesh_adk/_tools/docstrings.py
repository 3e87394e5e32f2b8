"""Reads a tool's description, and its parameters', from a Google, Sphinx or NumPy docstring."""

import inspect
import re
from typing import NamedTuple

import docstring_parser

_TITLE = "(?:Args|Arguments|Parameters|Params|Returns|Raises|Yields)"
_INDENTED = r"(?:\n+[ \t].*)*"
# The parser drops the sections that it does not know, such as a note. So it is given only these,
# and the rest of the docstring stays in the description.
_REFERENCE_SECTION = re.compile(
    rf"^{_TITLE}:[ \t]*${_INDENTED}\n*"
    rf"|^:(?:param|type|returns?|rtype|raises?)\b.*{_INDENTED}\n*"
    rf"|^{_TITLE}\n-{{3,}}(?:\n(?!.*\n-{{3,}}).*)*\n*",
    re.MULTILINE,
)


class Docstring(NamedTuple):
    description: str
    parameters: dict[str, str]


def read_docstring(docstring: str | None) -> Docstring:
    text = inspect.cleandoc(docstring or "")
    parameters: dict[str, str] = {}

    def take(section: re.Match[str]) -> str:
        found = docstring_parser.parse(f"\n{section[0]}").params
        for entry in found:
            for name in entry.arg_name.split(","):
                parameters[name.strip()] = " ".join((entry.description or "").split())
        not_understood = not found and section[0].startswith(("Arg", "Param"))
        return section[0] if not_understood else ""

    return Docstring(_REFERENCE_SECTION.sub(take, text).strip(), parameters)
