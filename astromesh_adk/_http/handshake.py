"""What both WebSocket libraries' failures are turned into."""

from collections.abc import Mapping

import attrs


@attrs.define
class Refusal:
    """An HTTP response in place of the upgrade. Header names are in lower case."""

    status: int
    headers: Mapping[str, str]
    body: bytes


class FrameTooLarge(Exception):
    """A frame passed the limit before it was whole."""
