"""A tool's value as text for the model. The tool has run, so no value is refused."""

import inspect
from collections.abc import Callable, Iterator, MappingView
from typing import Any, NamedTuple

import msgspec

from astromesh_adk._core.json import ENCODE_ERRORS, simplify


class Observed(NamedTuple):
    value: Any
    text: str


def observed(function: Callable[[], Any]) -> Callable[[], Any]:
    """Has a `def` tool's value read in the tool's own thread, where a queryset can be."""

    def call_and_observe() -> Any:
        value = function()
        return value if inspect.isawaitable(value) else observe(value)

    return function if inspect.iscoroutinefunction(function) else call_and_observe


def observe(value: Any) -> Observed:
    if isinstance(value, Observed):
        return value
    if isinstance(value, Iterator):
        value = list(value)
    if isinstance(value, str):
        return Observed(value, value.encode(errors="replace").decode())
    try:
        return Observed(value, msgspec.json.encode(value, enc_hook=_loosely).decode())
    except ENCODE_ERRORS:
        return Observed(value, observe(str(value)).text)


def observe_failure(error: Exception) -> str:
    return observe({"error": observe(f"{type(error).__name__}: {error}").text}).text


def _loosely(value: Any) -> Any:
    # The text of a queryset, which has `iterator`, stops at 20 rows.
    if isinstance(value, Iterator | MappingView | range) or hasattr(value, "iterator"):
        return list(value)
    try:
        return simplify(value)
    except TypeError:
        return str(value)
