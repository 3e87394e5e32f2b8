"""The rows of a CSV or JSON Lines file."""

import itertools
import re
from collections.abc import Container
from pathlib import Path
from typing import Any, TypeAlias

import attrs

from astromesh_adk.exceptions import ConfigurationError

Row: TypeAlias = dict[str, Any]


@attrs.frozen
class Table:
    """A file's columns and rows, in order, and the delimiter to write them with.

    `lines` has the text of each JSON object by its row's index, to write it back as it came.
    """

    columns: list[str]
    rows: list[Row]
    delimiter: str = ","
    lines: dict[int, str] = attrs.Factory(dict)

    def column(self, name: str) -> str | None:
        """Returns the file's own spelling of a column's name, or None if it has no such column."""
        found = [column for column in self.columns if plain(column) == plain(name)]
        if len(found) > 1 and name not in found:
            raise ConfigurationError(f"the columns {found} could each be {name!r}: name one")
        return name if name in found else next(iter(found), None)


def plain(name: str) -> str:
    """Returns a name without its letter case, or the spaces and invisible marks around it."""
    return re.sub(r"[\s_\-\ufeff\u200b-\u200f]+", " ", name).strip().casefold()


def unused(name: str, taken: Container[str]) -> str:
    numbered = (f"{name}_{number}" for number in itertools.count(2))
    return next(each for each in itertools.chain([name], numbered) if each not in taken)


def is_json_lines(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".tsv", ".txt", ".jsonl", ".ndjson"):
        raise ConfigurationError(f"{path} must be CSV or JSON Lines, and end in .csv or .jsonl")
    return suffix in (".jsonl", ".ndjson")
