"""What this process has learned about which agents have a chain."""

import contextlib
import math
import time
from collections import OrderedDict
from collections.abc import Hashable
from typing import NamedTuple

from astromesh_adk._core.endpoint import Endpoint

_REFRESH_SECONDS = 10.0
_TRUST_SECONDS = 60.0
_WARM_SECONDS = 15.0  # as long as an idle WebSocket is kept
_MAX_AGENTS = 10_000


class Known(NamedTuple):
    """`has_chain` is None if a gateway would not tell."""

    has_chain: bool | None
    learned: float

    def is_due_for_refresh(self) -> bool:
        return time.monotonic() - self.learned > _REFRESH_SECONDS

    def is_old(self) -> bool:
        return time.monotonic() - self.learned > _TRUST_SECONDS


_known: OrderedDict[Hashable, Known] = OrderedDict()
_last_runs: dict[str, float] = {}
silent_nodes: set[str] = set()  # the URLs whose last look-up got no answer at all


def key(endpoint: Endpoint, agent: str) -> Hashable:
    """A gateway may give each tenant, known by its headers, another agent of the same name."""
    return endpoint.url, hash((endpoint.headers, endpoint.rotating_key)), agent


def recall(key: Hashable) -> Known | None:
    return _known.get(key)


def remember(key: Hashable, has_chain: bool | None) -> None:
    _known[key] = Known(has_chain, time.monotonic())
    if len(_known) > _MAX_AGENTS:
        with contextlib.suppress(KeyError):  # another thread was quicker
            _known.popitem(last=False)


def forget(key: Hashable) -> None:
    _known.pop(key, None)


def doubt_chain(key: Hashable) -> None:
    """Has the node asked again if it was a yes, since a chain may just have been removed."""
    if (known := _known.get(key)) and known.has_chain:
        _known[key] = Known(True, -math.inf)


def note_run(endpoint: Endpoint) -> None:
    _last_runs[endpoint.url] = time.monotonic()


def is_warm(endpoint: Endpoint) -> bool:
    """Returns whether a run on this node has just ended, and so has left a connection open."""
    ended = _last_runs.get(endpoint.url)
    return ended is not None and time.monotonic() - ended < _WARM_SECONDS
