"""Notices a server that cannot answer a tool's call while one of its views waits for the run."""

import sys
from collections.abc import Mapping
from typing import Any

_one_request_at_a_time = False


def note_request(environ: Mapping[str, Any] | None = None, **_: object) -> None:
    """Receives Django's `request_started`, which has an `environ` under WSGI only."""
    global _one_request_at_a_time
    _one_request_at_a_time = environ is not None and not (
        environ.get("wsgi.multithread", True) or environ.get("wsgi.multiprocess", True)
    )


def may_be_only_worker(blocking: bool) -> bool:
    """Returns whether a run that starts here could keep this app from serving anything else."""
    asyncio = sys.modules.get("asyncio")
    return _one_request_at_a_time or bool(blocking and asyncio and asyncio._get_running_loop())
