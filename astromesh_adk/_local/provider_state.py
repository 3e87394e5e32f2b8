"""The fields that a provider adds to a reply, and wants back in the next request.

Reasoning and its signatures are the usual ones. Nothing here depends on which they are: the
pieces of a stream are put together into what one whole reply would have held.
"""

import io
from typing import Any

# Inside a field, these keys hold text that comes in pieces. Any other value comes whole.
_IN_PIECES = ("summary", "text", "thinking")


class ProviderState:
    """Collects fields from the pieces of a reply.

    Attributes:
        size: About how many bytes they hold.
    """

    def __init__(self) -> None:
        self.size = 0
        self._fields: dict[str, Any] = {}

    def add(self, key: str, value: Any, *, in_pieces: bool) -> None:
        if value is not None:
            self.size += 0 if key in self._fields else len(key)
            self._fields[key] = self._merge(self._fields.get(key), value, in_pieces)

    def fields(self) -> dict[str, Any]:
        return {key: _plain(value) for key, value in self._fields.items() if value not in ([], {})}

    def _merge(self, old: Any, new: Any, in_pieces: bool) -> Any:
        if old is not None and new in (None, ""):
            return old
        if isinstance(new, str) and in_pieces:
            text = old if isinstance(old, io.StringIO) else io.StringIO(newline="")
            self.size += text.write(new)
            return text
        if isinstance(new, dict):
            merged = old if isinstance(old, dict) else {}
            for key, value in new.items():
                self.size += 0 if key in merged else len(key)
                merged[key] = self._merge(merged.get(key), value, key in _IN_PIECES)
            return merged
        if isinstance(new, list):
            items = old if isinstance(old, list) else []
            for position, item in enumerate(new):
                if position == 0 and items and _continues(items[-1], item):
                    self._merge(items[-1], item, False)
                else:
                    self.size += 8
                    items.append(self._merge(None, item, False))
            return items
        self.size += 0 if old == new else len(str(new))
        return new


def _continues(earlier: Any, item: Any) -> bool:
    """Whether two list items are pieces of one: no value that comes whole tells them apart."""
    if not (isinstance(earlier, dict) and isinstance(item, dict)):
        return False
    return all(
        key in _IN_PIECES or value in (None, "") or earlier.get(key) in (None, "", value)
        for key, value in item.items()
    )


def _plain(value: Any) -> Any:
    if isinstance(value, io.StringIO):
        return value.getvalue()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list) else value
