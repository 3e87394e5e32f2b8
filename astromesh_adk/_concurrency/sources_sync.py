# Generated from sources_async.py by scripts/make_sync.py. Do not edit.
"""Iterables that callers hand us."""

from typing import Any


def close_source(source: Any) -> None:
    """Closes a generator or a stream. A list needs no closing."""
    if hasattr(source, "close"):
        source.close()
