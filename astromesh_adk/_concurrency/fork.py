"""Starts our threads, and makes a fork wait for those that are about to end.

OpenSSL takes a global lock as a thread exits, after Python already counts it as gone. A child that
is forked at that moment, as after a warm-up stream, hangs in its first TLS handshake.
"""

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable

from astromesh_adk._concurrency.database import THREAD_NAME, call_and_release

_LONGEST_WAIT = 1.0
_ending: deque[int | None] = deque(maxlen=1000)
note_ending = _ending.append


def start_thread(job: Callable[[], object]) -> threading.Thread:
    def run() -> None:
        try:
            call_and_release(job)
        finally:
            note_ending(threading.get_native_id())

    thread = threading.Thread(target=run, name=THREAD_NAME, daemon=True)
    earlier = sys.exception()
    try:
        thread.start()
    except (KeyError, RuntimeError) as error:
        # If a signal handler raises inside `start`, its own clean-up can fail and hide that.
        if (interruption := error.__context__) and interruption is not earlier:
            raise interruption from None
        raise
    return thread


def _wait_for_ending_threads() -> None:
    give_up = time.monotonic() + _LONGEST_WAIT
    while _ending:
        thread = _ending.pop()
        while (
            thread != threading.get_native_id()  # as it is for a greenlet
            and os.path.exists(f"/proc/self/task/{thread}")
            and time.monotonic() < give_up
        ):
            time.sleep(0.001)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_wait_for_ending_threads)
