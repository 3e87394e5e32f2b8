"""A function that one thread asks another to run."""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any


class Errand:
    def __init__(
        self, function: Callable[[], Any], context: contextvars.Context | None = None
    ) -> None:
        self.outcome: Future[Any] = Future()
        self._function = function
        self._context = contextvars.copy_context() if context is None else context.copy()

    def start(self) -> None:
        """Runs it on a thread of its own. In a pool, handlers could starve their own tools."""
        threading.Thread(target=self.run, name="astromesh_adk", daemon=True).start()

    def run(self) -> None:
        if not self.outcome.set_running_or_notify_cancel():
            return
        try:
            self.outcome.set_result(self._context.run(self._function))
        except StopIteration as error:  # which an asyncio future cannot hold
            self.outcome.set_exception(RuntimeError(f"the function raised {error!r}"))
        except BaseException as error:
            self.outcome.set_exception(error)
            if isinstance(error, KeyboardInterrupt):
                raise
