"""What this process has lately learned about which agents have a chain."""

import contextlib
import time
from collections import OrderedDict
from collections.abc import Hashable
from typing import NamedTuple

from astromesh_adk._core.endpoint import Endpoint

# A chain changes only when the node restarts.
_REFRESH_SECONDS = 10.0
_FORGET_SECONDS = 60.0
_MAX_AGENTS = 10_000


class Known(NamedTuple):
    has_chain: bool
    learned: float

    def is_due_for_refresh(self) -> bool:
        return time.monotonic() - self.learned > _REFRESH_SECONDS


_known: OrderedDict[Hashable, Known] = OrderedDict()


def key(endpoint: Endpoint, agent: str) -> Hashable:
    """A gateway may give each tenant, known by its headers, another agent of the same name."""
    return endpoint.url, hash((endpoint.headers, endpoint.rotating_key)), agent


def recall(key: Hashable) -> Known | None:
    known = _known.get(key)
    return known if known and time.monotonic() - known.learned < _FORGET_SECONDS else None


def remember(key: Hashable, has_chain: bool) -> None:
    _known[key] = Known(has_chain, time.monotonic())
    if len(_known) > _MAX_AGENTS:
        with contextlib.suppress(KeyError):  # another thread was quicker
            _known.popitem(last=False)
