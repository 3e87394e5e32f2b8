"""What both WebSocket libraries' results and failures are turned into."""

from collections.abc import Mapping
from typing import TypeAlias

import attrs

CLOSE, PING, PONG = 8, 9, 10  # the opcodes below these carry data

# The opcode, the data, and whether the frame ends its message.
Frame: TypeAlias = tuple[int, bytes, bool]


@attrs.define
class Refusal:
    """An HTTP response in place of the upgrade. Header names are in lower case."""

    status: int
    headers: Mapping[str, str]
    body: bytes


class FrameTooLarge(Exception):
    """A frame passed the limit before it was whole."""
