"""Notices when the run that starts here may be holding the server's last free worker."""

import sys
import threading
from collections.abc import Mapping
from typing import Any

SECOND_WORKER = (
    "A view that waits for a run needs another worker or thread to be free for the node's calls to "
    "its tools. Start the server with more (such as gunicorn --threads 32), and in an async view, "
    "use run() and not run_sync()."
)

# None outside a WSGI server, whose threads are the only ones that come in a fixed number.
_is_multithreaded: bool | None = None
# The threads that are answering a WSGI request.
_answering: set[int] = set()
# The ids of this process's runs that a node may call back for.
waiting_runs: set[str] = set()


def note_request(environ: Mapping[str, Any] | None = None, **_: object) -> None:
    """Receives Django's `request_started`, which has an `environ` under WSGI only."""
    global _is_multithreaded

    _is_multithreaded = bool(environ.get("wsgi.multithread")) if environ else None
    if environ:
        _answering.add(threading.get_ident())


def note_response(**_: object) -> None:
    """Receives Django's `request_finished`."""
    _answering.discard(threading.get_ident())


def runs_may_hold_every_thread() -> bool:
    """Returns False if some thread is only busy, with a request that waits for no run."""
    if _is_multithreaded is None:
        return False
    return not _is_multithreaded or len(waiting_runs) >= max(len(_answering), 2)


def is_on_event_loop() -> bool:
    asyncio = sys.modules.get("asyncio")
    try:
        return bool(asyncio and asyncio.get_running_loop())
    except RuntimeError:
        return False
