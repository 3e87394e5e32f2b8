"""Under WSGI, lets the request's own thread call the app's functions while it is still reading.

That thread has the request's database connection and thread-locals, and in a test its transaction.
"""

import contextlib
import threading
from collections import deque
from collections.abc import Callable

from astromesh_adk._concurrency.thread_call import ThreadCall

# A reader that takes longer is stuck writing to a slow browser, and the run does not wait for it.
_PICK_UP_SECONDS = 2.0


class RequestThread:
    def __init__(self, wake: Callable[[], None]) -> None:
        self.waiting: deque[tuple[ThreadCall, threading.Event]] = deque()
        self._wake = wake
        self._has_left = False

    def submit(self, thread_call: ThreadCall) -> None:
        """Offers the call to the reader, and makes it in this thread if the reader is away."""
        self.waiting.append(offer := (thread_call, answered := threading.Event()))
        if not self._has_left:
            self._wake()
            answered.wait(_PICK_UP_SECONDS)
        try:
            self.waiting.remove(offer)
        except ValueError:
            return  # the reader took it
        thread_call.run()

    def call(self, function: Callable[[], None]) -> None:
        self.submit(thread_call := ThreadCall(function))
        thread_call.outcome.result()

    def run_next(self) -> None:
        with contextlib.suppress(IndexError):  # the offer was just withdrawn
            thread_call, answered = self.waiting.popleft()
            answered.set()
            thread_call.run()

    def leave(self) -> None:
        self._has_left = True
        for _, answered in list(self.waiting):
            answered.set()
