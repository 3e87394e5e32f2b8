"""Iterables that callers hand us."""

from typing import Any


async def close_source(source: Any) -> None:
    """Closes a generator or a stream. A list needs no closing."""
    if hasattr(source, "aclose"):
        await source.aclose()
