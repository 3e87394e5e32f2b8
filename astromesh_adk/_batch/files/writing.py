"""Writes a batch's output file: the input's rows, each with its outcome."""

import contextlib
import csv
import json
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any, TextIO

from astromesh_adk._batch.budget import paid_run
from astromesh_adk._batch.files.table import Row, Table, is_json_lines, plain, unused
from astromesh_adk._batch.rules import Outcome
from astromesh_adk._core.json import to_plain
from astromesh_adk.exceptions import ADKError

# With the full-width signs, which some spreadsheets take for the plain ones.
_FORMULA = re.compile(r"[\t\r\n]|[\s\x00-\x1f\ufeff]*[-=+@\uff0d\uff1d\uff0b\uff20]")
_NUMBER = re.compile(r"\s*[-+]?\d[\d.,]*(?:[eE][-+]?\d+)?\s*")


def outcome_cells(outcome: Outcome, is_typed: bool) -> Row:
    """Returns the columns to add to a row. A run that did not really answer gets an error."""
    run, error = paid_run(outcome), None
    if isinstance(outcome, ADKError):
        error = str(outcome)
        for note in getattr(outcome, "__notes__", ()):
            error = f"{error.removesuffix('.')}. {note}"
    elif outcome.blocked:
        error = f"A guardrail blocked the run ({(outcome.guardrail or {}).get('rule')})"
    elif outcome.pending:
        error = f"The call to {outcome.pending.tool} was not made, because it needs approval"
    return {
        "answer": run.answer if run else None,
        **({"output": to_plain(run.output) if run else None} if is_typed else {}),
        **({"proposals": to_plain(run.proposals)} if run and run.proposals else {}),
        "tokens_in": run.tokens.get("input") if run else None,
        "tokens_out": run.tokens.get("output") if run else None,
        "cost": round(run.cost, 10) if run and run.cost is not None else None,
        "error": error and error.replace("resend=True", "--resend"),
    }


def write_table(path: Path, table: Table, added: Sequence[Row]) -> None:
    """Replaces the file in one step, so that it is never half written."""
    as_json = is_json_lines(path)
    if not as_json:
        added = _with_a_column_for_each_field(added)
    taken = set(map(plain, table.columns)) | set(table.columns)
    # The input may have an `answer` of its own, as a file of test cases does.
    names = {name: unused(name, taken) for name in max(added, key=len, default={})}
    renamed = ({names[name]: value for name, value in cells.items()} for cells in added)
    rows = zip(table.rows, renamed, strict=True)
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    encoding = "utf-8" if as_json else "utf-8-sig"  # without the mark, Excel garbles the text
    try:
        with draft.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(path, draft)
            if as_json:
                for index, (row, cells) in enumerate(rows):
                    line = table.lines.get(index)
                    file.write(f"{line[:-1]}, {_json(cells)[1:]}" if line else _json(row | cells))
                    file.write("\n")
            else:
                delimiter = _delimiter(path, table.delimiter)
                whole = (row | cells for row, cells in rows)
                _write_csv(file, [*table.columns, *names.values()], whole, delimiter)
        draft.replace(path)
    except OSError as error:
        raise ADKError(
            f"{path} cannot be written: {error.strerror}. The answers are in the checkpoint, "
            "so put that right and run the command again."
        ) from None
    finally:
        draft.unlink(missing_ok=True)


def _with_a_column_for_each_field(added: Sequence[Row]) -> Sequence[Row]:
    """Spreads an `output` that is an object over columns such as `output.stars`."""
    outputs = [cells["output"] for cells in added if cells.get("output") is not None]
    if not outputs or not all(isinstance(output, dict) for output in outputs):
        return added
    fields = dict.fromkeys(field for output in outputs for field in output)
    return [
        {"answer": cells["answer"]}
        | {f"output.{field}": (cells["output"] or {}).get(field) for field in fields}
        | {name: value for name, value in cells.items() if name != "output"}
        for cells in added
    ]


def _delimiter(path: Path, inputs: str) -> str:
    if path.suffix.lower() == ".csv":
        return ";" if inputs == ";" else ","
    return "\t"


def _write_csv(file: TextIO, columns: list[str], rows: Iterable[Row], delimiter: str) -> None:
    # Every cell is quoted, or a spreadsheet that splits at another delimiter could find a formula.
    writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_ALL)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def _cell(value: Any) -> str:
    if isinstance(value, float) and abs(value) < 1:
        return f"{Decimal(repr(value)):f}"  # a cost of 0.000027, not 2.7e-05
    text = str(value) if isinstance(value, str | Decimal) else "" if value is None else _json(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
