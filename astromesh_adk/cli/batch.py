"""`batch`."""

import argparse
import collections
import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from astromesh_adk._batch.files.reading import read_table
from astromesh_adk._batch.files.table import Row, Table, is_json_lines
from astromesh_adk._batch.files.writing import outcome_cells, write_table
from astromesh_adk._batch.progress import Tally
from astromesh_adk.cli import terminal
from astromesh_adk.cli.talk import agent_and_settings
from astromesh_adk.exceptions import ConfigurationError

_ERRORS_SHOWN = 3


def batch(options: argparse.Namespace) -> int:
    source, output = Path(options.file), Path(options.output)
    checkpoint = Path(options.checkpoint or f"{output}.checkpoint")
    _check_paths(source, output, checkpoint)
    table = read_table(source, options.query_column, options.encoding)
    items = _items(table, options)
    if checkpoint.exists():
        _say(f"Resuming from {checkpoint}. To ask every row afresh, delete that file.")
    added: list[Row] = [{}] * len(items)
    tally, started = Tally(), time.monotonic()
    with terminal.escaping_user_code():
        agent, settings = agent_and_settings(options)
        del settings["session_id"]
        outcomes = agent.iter_many_sync(
            items,
            options.concurrency,
            checkpoint=checkpoint,
            resend=options.resend,
            rate=options.rate,
            max_cost=options.max_cost,
            max_tokens=options.max_tokens,
            **settings,
        )
        try:
            with contextlib.closing(outcomes), _progress_bar(len(items)) as advance:
                for index, outcome in outcomes:
                    added[index] = outcome_cells(outcome, agent.output_type is not None)
                    tally.add(outcome)
                    advance(f"{tally.failed} failed · cost {tally.cost()}")
        except KeyboardInterrupt:
            done = sum(map(bool, added))
            _say(f"Stopped after {done:,} of {len(items):,} rows. Run the same command to go on.")
            raise
    write_table(output, table, added)
    errors = collections.Counter(cells["error"] for cells in added if cells["error"])
    for error, count in errors.most_common(_ERRORS_SHOWN):
        _say(f"{count:,} failed: {error}")
    _say(
        f"{len(items) - errors.total():,} of {len(items):,} rows answered, {errors.total():,} "
        f"failed · {tally.spent.tokens:,} tokens · cost {tally.cost(6)} · "
        f"{time.monotonic() - started:.1f} s · written to {output}"
    )
    return 1 if errors else 0


def _check_paths(source: Path, output: Path, checkpoint: Path) -> None:
    """Refuses now what would otherwise fail, or destroy a file, after the runs were paid for."""
    is_json_lines(output)
    if len({path.resolve() for path in (source, output, checkpoint)}) < 3:
        raise ConfigurationError("the input, --output and --checkpoint must be different files")
    if output.is_dir() or not output.parent.is_dir():
        raise ConfigurationError(f"--output must be a file in a folder that exists, not {output}")


def _items(table: Table, options: argparse.Namespace) -> list[dict[str, Any]]:
    named = {
        "query": options.query_column,
        "id": options.id_column or table.column("id"),
        "session_id": options.session_column,
    }
    columns = {}
    for field, name in named.items():
        if name and (column := table.column(name)):
            columns[field] = column
        elif name:
            raise ConfigurationError(f"{options.file} has no column {name!r}")
    items = []
    for row in table.rows:
        cells = {
            name: cell.strip() if isinstance(cell, str) else cell for name, cell in row.items()
        }
        item = {field: _text(cells.get(column)) for field, column in columns.items()}
        context = {name: cell for name, cell in cells.items() if name not in columns.values()}
        items.append(item | {"context": context or None})
    return items


def _text(cell: object) -> Any:
    """An empty cell is a missing value, and a number in a file stands for its digits."""
    return str(cell) if type(cell) in (int, float, Decimal) else cell or None


@contextlib.contextmanager
def _progress_bar(total: int) -> Iterator[Callable[[str], None]]:
    """Yields the function that counts a row, and sets the text beside the bar."""
    if not sys.stderr.isatty():
        yield lambda text: None
        return
    console = terminal.console(stderr=True)
    from rich import progress

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
    with progress.Progress(
        *columns, "{task.description}", console=console, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda text: bar.update(task, advance=1, description=text)


def _say(text: str) -> None:
    print(terminal.as_line(text), file=sys.stderr)
