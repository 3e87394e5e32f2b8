"""Reads a batch's input file, as spreadsheets and scripts save it."""

import csv
import io
import itertools
import json
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

from astromesh_adk._batch.files.table import Row, Table, is_json_lines, plain, unused
from astromesh_adk.exceptions import ConfigurationError

_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 20
_ONE_A_LINE = "JSON Lines has one object on each line, with no commas between or list around them."
_EXCELS_HINT = re.compile(r'(?i)"?sep=(.)"?\n')


def read_table(path: Path, query_column: str, encoding: str | None) -> Table:
    """Raises `ConfigurationError` with the line, if the file is not a table with that column."""
    parse = _parse_json_lines if is_json_lines(path) else _parse_csv
    try:
        data = path.read_bytes()
        text = data.decode(encoding or json.detect_encoding(data))
        text = re.sub(r"\r(?:\r?\n)?", "\n", text.removeprefix("\ufeff"))
        if not text.strip():
            raise ConfigurationError("the file is empty")
        return parse(text, query_column)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ConfigurationError(
            f"{path}: line {line} is not {error.encoding}. Save the file as UTF-8, or name its "
            "encoding, as in --encoding cp1252."
        ) from None
    except (OSError, LookupError, ConfigurationError) as error:
        raise ConfigurationError(f"{path}: {getattr(error, 'strerror', error)}") from None


def _parse_json_lines(text: str, query_column: str) -> Table:
    rows: list[Row] = []
    lines = {}
    decode = json.JSONDecoder(parse_float=_exact_number).decode
    for number, line in enumerate(text.split("\n"), 1):
        line = line.strip().removeprefix("\ufeff")
        if not line or line.startswith("```"):  # as pasted from a chat
            continue
        try:
            row = decode(line)
        except (ValueError, ArithmeticError, RecursionError) as error:
            reason = getattr(error, "msg", error)
            raise ConfigurationError(
                f"line {number} is not JSON ({reason}). {_ONE_A_LINE}"
            ) from None
        if not isinstance(row, dict | str):
            raise ConfigurationError(
                f"line {number} is neither an object nor a text. {_ONE_A_LINE}"
            )
        if row and isinstance(row, dict):
            lines[len(rows)] = line
        rows.append(row if isinstance(row, dict) else {query_column: row})
    columns = list(dict.fromkeys(itertools.chain.from_iterable(rows)))
    table = Table(columns or [query_column], rows, lines=lines)
    if not table.column(query_column):
        raise _no_column(query_column, ", ".join(columns))
    return table


def _exact_number(text: str) -> float | Decimal:
    """Returns a float, unless that would lose digits."""
    number, exact = float(text), Decimal(text)
    return number if exact in (Decimal(repr(number)), Decimal(f"{number:.17g}")) else exact


def _parse_csv(text: str, query_column: str) -> Table:
    """Splits at the delimiter that gives the widest header with the query's column."""
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    hint = _EXCELS_HINT.match(text)
    headers = {
        delimiter: found
        for delimiter in (hint[1] if hint and hint[1] in _DELIMITERS else _DELIMITERS)
        if (found := _find_header(text, delimiter, query_column))
    }
    if not headers:
        raise _no_column(query_column, text.lstrip().partition("\n")[0])
    widest = max(len(header) for _, header in headers.values())
    failures = []
    # A single column does not show its delimiter, and its cells may hold any other unquoted.
    for delimiter, (line, header) in headers.items():
        if len(header) == widest:
            try:
                return _read_rows(text, delimiter, line, header, query_column)
            except ConfigurationError as error:
                failures.append(error)
    raise failures[0]


def _find_header(text: str, delimiter: str, query_column: str) -> tuple[int, list[str]] | None:
    """Returns the header's line and cells. Only a title, with fewer cells, may come before it."""
    widest_title = 0
    for line, cells in itertools.islice(_records(text, delimiter, False), _MOST_TITLE_LINES):
        width = sum(bool(cell.strip()) for cell in cells)
        if plain(query_column) in map(plain, cells) and widest_title < max(width, 2):
            return line, cells
        widest_title = max(widest_title, width)
    return None


def _read_rows(text: str, delimiter: str, first: int, header: list[str], query: str) -> Table:
    if sum(plain(name) == plain(query) for name in header) > 1:
        raise ConfigurationError(f"line {first} has the column {query!r} twice")
    columns: dict[str, int] = {}
    for place, name in enumerate(header):
        columns[unused(name.strip() or f"column_{place + 1}", columns)] = place
    rows: list[Row] = []
    for line, cells in _records(text, delimiter, True):
        if line <= first:
            continue
        if any(map(str.strip, cells[len(header) :])):
            raise ConfigurationError(
                f"line {line} has {len(cells)} cells, and the header has {len(header)}: "
                f"put quotes around a cell that holds {delimiter!r}"
            )
        rows.append(dict(zip(columns, itertools.chain(cells, itertools.repeat("")), strict=False)))
    # A spreadsheet also saves the empty columns that once held something.
    for name, place in list(columns.items()):
        if not header[place].strip() and not any(row[name].strip() for row in rows):
            del columns[name]
    return Table(list(columns), [{name: row[name] for name in columns} for row in rows], delimiter)


def _records(text: str, delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Yields each record that is not empty, with the line that it starts on."""
    lines = io.StringIO(text)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)) and cells != ["```"]:  # as pasted from a chat
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise ConfigurationError(
            f"line {line} has a quote that is not closed at the end of its cell. "
            'Inside a quoted cell, write a quote as "".'
        ) from None


def _no_column(name: str, found: str) -> ConfigurationError:
    return ConfigurationError(
        f"there is no column {name!r} in {found[:200]!r}: name one with --query-column"
    )
