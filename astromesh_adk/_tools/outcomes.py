"""What became of a tool call."""

import inspect
import logging
import re
import traceback
from collections.abc import AsyncIterable, Callable, Iterable, Iterator
from typing import Any, Self

import attrs

from astromesh_adk._tools import observations
from astromesh_adk.exceptions import ToolError

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _escape_traceback(record: logging.LogRecord) -> bool:
    """A message can hold a model's or a user's text, which must not drive a terminal."""
    if record.exc_info:
        text = "".join(traceback.format_exception(*record.exc_info)).rstrip()
        record.exc_text = _CONTROL_CHARACTER.sub(lambda found: repr(found[0])[1:-1], text)
    return True


logger = logging.getLogger("astromesh_adk")
logger.addFilter(_escape_traceback)


@attrs.frozen
class Outcome:
    """A tool's value and its text, or the exception that the call ended with."""

    value: Any = None
    text: str | None = None
    error: Exception | None = None
    unreadable: bool = False  # `text` then says why the value cannot be shown

    @property
    def ok(self) -> bool:
        return self.error is None

    @property
    def unread(self) -> bool:
        return self.ok and self.text is None

    @property
    def for_model(self) -> str:
        """What the model is told. Of an unexpected exception, that is only the class."""
        if self.error is None:
            return self.text or ""
        return observations.failure_text(self.error, for_model=True)

    @property
    def for_caller(self) -> str:
        """The step's observation, which keeps an exception's message."""
        if self.error is None:
            return self.text or ""
        return observations.failure_text(self.error, for_model=False)

    def unwrap(self) -> Any:
        """Returns the tool's value, or raises its exception."""
        if self.error is not None:
            raise self.error
        return self.value

    def cut_to(self, max_tokens: int | None) -> Self:
        return attrs.evolve(self, text=self.text and observations.cut(self.text, max_tokens))

    def log(self, tool_name: str, for_model: bool = True) -> None:
        if isinstance(self.error, ToolError | observations.BadCall):
            logger.debug("The tool %r failed: %r", tool_name, self.error)
        elif self.error is not None:
            logger.warning("The tool %r failed", tool_name, exc_info=self.error)
        elif self.unreadable and for_model:
            logger.warning("The model is told of %r: %s", tool_name, self.text)


def call_and_read(function: Callable[[], Any]) -> Callable[[], Any]:
    """Wraps a call so that it gives an `Outcome`, read in the thread where a `def` tool ran."""

    def call() -> Any:
        value = function()
        return _finish(value) if _is_async(value) else read_value(value)

    async def call_async() -> Outcome:
        return await _finish(function())

    is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
    return call_async if is_async else call


def read_value(value: Any) -> Outcome:
    if (text := observations.plain_text(value)) is None:
        try:
            if isinstance(value, Iterator):
                value = observations.read_all(value)
            text = observations.full_text(value)
        except observations.Unreadable as error:
            # Not a failure: the tool has done its work, and a handler may want the value.
            text = f"The tool ran, but its result cannot be shown: {error}."
            return Outcome(value, text, unreadable=True)
    return Outcome(value, text)


def _is_async(value: Any) -> bool:
    lazy = isinstance(value, AsyncIterable) and not isinstance(value, Iterable)
    return lazy or inspect.isawaitable(value)


async def _finish(value: Any) -> Outcome:
    if inspect.isawaitable(value):
        value = await value
    if isinstance(value, AsyncIterable) and not isinstance(value, Iterable):
        items = []
        async for item in value:
            items.append(item)
            if len(items) > observations.MAX_ITEMS:
                return read_value(iter(items))
        value = items
    return Outcome(value, observations.plain_text(value))
