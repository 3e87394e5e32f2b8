"""Notices when the run that starts here may be holding the server's last free worker."""

import sys
from collections.abc import Mapping
from typing import Any

SECOND_WORKER = (
    "A view that waits for a run needs another worker or thread to be free for the node's calls to "
    "its tools. Start the server with more (such as gunicorn --threads 32), and in an async view, "
    "use run() and not run_sync()."
)

# None outside a WSGI server, whose threads are the only ones that come in a fixed number.
_is_multithreaded: bool | None = None
# The ids of this process's runs that a node may call back for.
waiting_runs: set[str] = set()


def note_request(environ: Mapping[str, Any] | None = None, **_: object) -> None:
    """Receives Django's `request_started`, which has an `environ` under WSGI only."""
    global _is_multithreaded

    _is_multithreaded = bool(environ.get("wsgi.multithread")) if environ else None


def may_be_last_worker(blocking: bool) -> bool:
    asyncio = sys.modules.get("asyncio")
    if blocking and asyncio and asyncio._get_running_loop():
        return True
    return _is_multithreaded is not None and (not _is_multithreaded or len(waiting_runs) > 1)
