"""A function that one thread asks another to run."""

import contextvars
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from astromesh_adk._io.threads import start_thread


def own_context(context: contextvars.Context | None) -> contextvars.Context:
    """A copy of that context, or of the current one. An empty context is falsy, but counts."""
    return contextvars.copy_context() if context is None else context.copy()


class Errand:
    def __init__(
        self, function: Callable[[], Any], context: contextvars.Context | None = None
    ) -> None:
        self.outcome: Future[Any] = Future()
        self._function = function
        self._context = own_context(context)

    def start(self) -> None:
        """Runs it on a thread of its own. In a pool, handlers could starve their own tools."""
        start_thread(self.run)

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
