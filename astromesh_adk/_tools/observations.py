"""A tool's value or failure as text for the model: whole, and never a `repr`."""

import contextlib
import itertools
import numbers
import types
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from astromesh_adk._core.json import ENCODE_ERRORS, simplify
from astromesh_adk.exceptions import ConfigurationError, ToolError

MAX_ITEMS = 1_000_000  # so that an endless generator ends
_CHARACTERS_PER_TOKEN = 4


class BadCall(ConfigurationError):
    """A call names no tool, or its arguments do not fit. The model is told why."""

    @classmethod
    def no_such_tool(cls, name: str, names: Iterable[str]) -> "BadCall":
        return cls(f"There is no tool {name!r}. There are {list(names)}.")


class Unreadable(Exception):
    """A value cannot be put into text whole."""


def plain_text(value: Any) -> str | None:
    """Returns the text of a value that holds nothing lazy or unusual, and None for any other."""
    if isinstance(value, str):
        return _valid_unicode(value)
    try:
        text = msgspec.json.encode(value).decode()
        return None if "[" in text and _holds_named_tuple(value) else text
    except ENCODE_ERRORS:
        return None


def full_text(value: Any) -> str:
    """Reads generators, querysets and tables to their end.

    Raises:
        Unreadable: Part of the value has no JSON form and no text of its own.
    """
    try:
        plain = _plain(value)
    except RecursionError:
        raise Unreadable("it is circular or too deep") from None
    return plain if isinstance(plain, str) else msgspec.json.encode(plain).decode()


def read_all(items: Iterable[Any]) -> list[Any]:
    listed = list(itertools.islice(items, MAX_ITEMS + 1))
    if len(listed) > MAX_ITEMS:
        raise Unreadable(f"it has over {MAX_ITEMS:,} items")
    return listed


def failure_text(error: Exception, *, for_model: bool) -> str:
    """An exception's message may hold a secret, so a model reads only those written for it."""
    if isinstance(error, ToolError | BadCall):
        text = str(error)
    else:
        text = type(error).__name__ if for_model else f"{type(error).__name__}: {error}"
    return msgspec.json.encode({"error": _valid_unicode(text)}).decode()


def cut(text: str, max_tokens: int | None) -> str:
    if max_tokens is None or len(text) <= (kept := max_tokens * _CHARACTERS_PER_TOKEN):
        return text
    return f"{text[:kept]}\n[The result was cut: {kept:,} of {len(text):,} characters are shown.]"


def _holds_named_tuple(value: Any) -> bool:
    """msgspec would write one as a list, and a model would have to guess what its values are."""
    if isinstance(value, dict):
        return any(map(_holds_named_tuple, value.values()))
    if isinstance(value, list | tuple):
        return hasattr(value, "_asdict") or any(map(_holds_named_tuple, value))
    return False


def _plain(value: Any) -> Any:
    if value is None or type(value) in (bool, int, float):
        return value
    if isinstance(value, str):
        return _valid_unicode(value)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {full_text(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_plain(item) for item in value]
    return _plain(msgspec.to_builtins(value, enc_hook=_simpler))


def _simpler(value: Any) -> Any:
    """The hook for the types that msgspec does not know."""
    if isinstance(value, type):
        return value.__name__
    if isinstance(value, types.SimpleNamespace):
        return _plain(vars(value))
    # Methods are looked up on the class, since some objects answer to any attribute name.
    kind = value.__class__
    if hasattr(kind, "refresh_from_db") or hasattr(kind, "get_queryset"):
        # Its str() is only a label, and its fields may hold a password hash.
        raise Unreadable(
            f"{kind.__name__} is a Django model or manager, so the tool has to return .values(...) "
            "or a dict"
        )
    if hasattr(kind, "reset_index"):
        return _plain(_from_pandas(value))
    if getattr(getattr(value, "dtype", None), "kind", None) in ("M", "m"):
        return value.astype(str).tolist()  # NumPy would give some times as bare numbers
    for method in ("isoformat", "to_dicts", "to_pylist", "tolist", "to_list", "_asdict"):
        if hasattr(kind, method):
            return _plain(getattr(value, method)())
    with contextlib.suppress(TypeError):
        return simplify(value)
    if hasattr(kind, "keys") and hasattr(kind, "__getitem__"):  # a database driver's row
        return _plain(dict(value))
    has_text = kind.__str__ is not object.__str__ or isinstance(value, numbers.Number)
    # A file field or an IP network is meant as its text. An ORM query's text is only its SQL.
    if isinstance(value, Iterable) and (not has_text or hasattr(kind, "filter")):
        return _plain(read_all(value))
    if has_text:
        return str(value)
    raise Unreadable(f"the type {kind.__name__} has no JSON form")


def _from_pandas(value: Any) -> Any:
    if value.ndim == 1 and value.index.is_unique:
        return value.to_dict()
    only_counts_rows = value.index.names == [None] and value.index.dtype.kind == "i"
    value = value.to_frame() if value.ndim == 1 else value
    table = value.reset_index(drop=only_counts_rows, allow_duplicates=True)
    return table.to_dict("records" if table.columns.is_unique else "split")


def _valid_unicode(text: str) -> str:
    return str.encode(text, errors="replace").decode()
