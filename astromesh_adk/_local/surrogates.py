"""Mends a character that a server has split between two events of a stream.

JSON escapes a character such as an emoji as two halves. A server that counts in UTF-16 can end one
event with the first half and start the next with the second, and neither event then decodes.
"""

import re

_FIRST_HALF, _SECOND_HALF = r"\\ud[89ab][\da-f]{2}", r"\\ud[c-f][\da-f]{2}"
_ESCAPE = re.compile(
    rf"\\\\|{_FIRST_HALF}{_SECOND_HALF}|(?P<first>{_FIRST_HALF})|(?P<second>{_SECOND_HALF})",
    re.IGNORECASE,
)


class SurrogateMender:
    def __init__(self) -> None:
        self._held = ""

    def mend(self, event: str) -> str:
        """Moves a first half that ends a string to its second half. Any other becomes U+FFFD."""
        held, self._held = self._held, ""

        def replace(escape: re.Match[str]) -> str:
            if escape["second"] and held and event[escape.start() - 1] == '"':
                return held + escape[0]
            if escape["first"] and event.startswith('"', escape.end()):
                self._held = escape[0]
                return ""
            return "\ufffd" if escape["first"] or escape["second"] else escape[0]

        return _ESCAPE.sub(replace, event)
