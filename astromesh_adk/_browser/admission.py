"""Which requests may start a run."""

import os
from collections.abc import Mapping

MAX_UNREAD_RUNS = 1000

# The turns of this process that are still running, though their own request has gone.
unread_turns: set[object] = set()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=unread_turns.clear)


class Refusal(Exception):
    """Answers a request with a status and a sentence for the browser. Nothing was run."""

    def __init__(self, status: int, reason: str = "") -> None:
        super().__init__(reason)
        self.status = status
        self.reason = reason
        self.headers = {"Content-Type": "text/plain; charset=utf-8", "Cache-Control": "no-store"}
        if status == 503:
            self.headers["Retry-After"] = "5"


def check_capacity() -> None:
    if len(unread_turns) >= MAX_UNREAD_RUNS:
        raise Refusal(503, "The server is busy. Try again shortly.")


def check_request(method: str | None, headers: Mapping[str, str]) -> None:
    """Refuses a HEAD, and an `EventSource` reconnect, which a 204 ends for good."""
    if method == "HEAD" or "last-event-id" in headers:
        raise Refusal(204)
    check_capacity()
