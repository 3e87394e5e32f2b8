"""The SQLite file that lets a batch resume. docs/batches.md describes its format."""

import contextlib
import os
import sqlite3
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import attrs

from astromesh_adk._agent.call import Call
from astromesh_adk._batch import records
from astromesh_adk._batch.budget import Spending, paid_run
from astromesh_adk._batch.rules import Item, Outcome
from astromesh_adk.exceptions import ADKError, ConfigurationError, ConnectionLostError

APPLICATION_ID = int.from_bytes(b"ADKB")
VERSION = 1

_TABLES = (
    "CREATE TABLE job (agent TEXT NOT NULL, target TEXT NOT NULL, definition TEXT NOT NULL)",
    """CREATE TABLE items (
        fingerprint TEXT NOT NULL,
        occurrence INTEGER NOT NULL,
        id TEXT,
        state TEXT NOT NULL,
        cost REAL NOT NULL,
        tokens INTEGER NOT NULL,
        error TEXT,
        result TEXT,
        UNIQUE (fingerprint, occurrence)
    )""",
)
_WRITE = """
    INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (fingerprint, occurrence) DO UPDATE SET
        state = excluded.state, error = excluded.error, result = excluded.result,
        cost = cost + excluded.cost, tokens = tokens + excluded.tokens
"""
_TOTALS = "SELECT count(*), total(cost), total(tokens) FROM items WHERE cost OR tokens"
_READ = "SELECT state, result, error FROM items WHERE fingerprint = ? AND occurrence = ?"


class CheckpointInUse(ConfigurationError):
    """Another job has the file open."""


class Key(NamedTuple):
    """Names an item's row. `occurrence` tells apart the items of one input that are the same."""

    fingerprint: str
    occurrence: int
    id: str | None


class _Occurrences:
    """Counts the input's fingerprints in a temporary database, so that memory stays flat.

    It has its own connection, or reading the input would queue behind the workers' writes.
    """

    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.execute("CREATE TABLE seen (fingerprint TEXT PRIMARY KEY, times) WITHOUT ROWID")

    def add(self, fingerprint: str) -> int:
        """Returns how often it has now been seen."""
        execute, values = self._db.execute, [fingerprint]
        if execute("INSERT OR IGNORE INTO seen VALUES (?, 1)", values).rowcount:
            return 1
        execute("UPDATE seen SET times = times + 1 WHERE fingerprint = ?", values)
        return int(execute("SELECT times FROM seen WHERE fingerprint = ?", values).fetchone()[0])

    def close(self) -> None:
        self._db.close()


class Checkpoint:
    """An open checkpoint, which any thread may use. It locks the file until it is closed.

    Attributes:
        failure: Why it can no longer be used, such as a full disk.
    """

    def __init__(self, path: str, template: Call) -> None:
        self.failure: ADKError | None = None
        self._path = path
        self._lock = threading.RLock()
        records.fingerprint(Item(template, None, None))  # the shared context is refused only once
        try:
            # Closing a descriptor of a file that exists would drop the lock of a job that has it.
            with contextlib.suppress(FileExistsError):
                os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
            self._db = sqlite3.connect(
                path, timeout=0, isolation_level=None, check_same_thread=False
            )
            try:
                self._prepare(records.describe_job(template))
            except BaseException:
                self._db.close()
                raise
        except (OSError, sqlite3.Error) as error:
            if isinstance(error, OSError) and not error.errno:
                raise  # a signal handler's
            if getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY":
                raise CheckpointInUse(f"The checkpoint {path} is in use by another job") from None
            raise ConfigurationError(f"The checkpoint {path} cannot be opened: {error}") from None

    def _prepare(self, job: tuple[str, str, str]) -> None:
        execute = self._db.execute
        execute("PRAGMA locking_mode = EXCLUSIVE")
        execute("BEGIN EXCLUSIVE")
        if execute("SELECT 1 FROM sqlite_master").fetchone():
            self._check(job)
        else:
            execute(f"PRAGMA application_id = {APPLICATION_ID}")
            execute(f"PRAGMA user_version = {VERSION}")
            for table in _TABLES:
                execute(table)
            execute("INSERT INTO job VALUES (?, ?, ?)", job)
        self._was_empty = not execute("SELECT 1 FROM items LIMIT 1").fetchone()
        execute("COMMIT")
        for file in (self._path, f"{self._path}-wal"):  # it may have been copied or made by hand
            with contextlib.suppress(FileNotFoundError):
                os.chmod(file, 0o600)
        # A commit then survives the death of the process without waiting for the disk.
        execute("PRAGMA journal_mode = WAL")
        execute("PRAGMA synchronous = NORMAL")
        self._occurrences = _Occurrences()

    def _check(self, job: tuple[str, str, str]) -> None:
        execute = self._db.execute
        if execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise ConfigurationError(f"{self._path} is a database, but not a batch's checkpoint")
        if (version := execute("PRAGMA user_version").fetchone()[0]) > VERSION:
            raise ConfigurationError(
                f"The checkpoint {self._path} has format {version}, from a later release: upgrade"
            )
        stored = execute("SELECT agent, target, definition FROM job").fetchone()
        if stored == job:
            return
        if not execute("SELECT 1 FROM items WHERE state != 'unsent' OR tokens").fetchone():
            # Nothing has run, as after a mistyped name or URL, so the file is free to take.
            execute("UPDATE job SET agent = ?, target = ?, definition = ?", job)
            return
        if stored[:2] == job[:2]:
            owner = f"{job[0]!r} with another model, prompt, tools, output type or connections"
        else:
            owner = f"{stored[0]!r} ({stored[1]}), not {job[0]!r} ({job[1]})"
        raise ConfigurationError(
            f"The checkpoint {self._path} belongs to the agent {owner}. "
            "Name another file, or delete this one to start afresh."
        )

    def spending(self) -> Spending:
        """Returns the usage of every run that is recorded, those that were sent again included."""
        runs, cost, tokens = self._execute(_TOTALS)
        return Spending(runs, cost, int(tokens))

    def look_up(self, item: Item) -> tuple[Key, Outcome | None]:
        """Returns the item's key, and its outcome unless it has yet to be sent."""
        fingerprint = records.fingerprint(item)
        with self._noting_failure():
            key = Key(fingerprint, self._occurrences.add(fingerprint), item.id)
        row = None if self._was_empty else self._execute(_READ, fingerprint, key.occurrence)
        state, result, error = row or ("unsent", None, None)
        if state == "unsent":
            return key, None
        if state == "sent":
            return key, ConnectionLostError(
                "This item was in flight when its job stopped, so the run may have happened. "
                "Pass resend=True to send it again."
            )
        try:
            outcome = records.load_outcome(result, error, item.call)
        except (ValueError, LookupError, AttributeError, TypeError) as damage:
            outcome = ADKError(f"This item's record in {self._path} is damaged: {damage}")
        if isinstance(outcome, ADKError):
            outcome.add_note("This is from the checkpoint. Pass resend=True to send it again.")
        return key, outcome

    def mark_sent(self, key: Key, is_sent: bool) -> None:
        self._execute(_WRITE, *key, "sent" if is_sent else "unsent", 0.0, 0, None, None)

    def record(self, key: Key, outcome: Outcome, may_have_started: bool) -> None:
        spent, run = Spending(), paid_run(outcome)
        spent.add(outcome)
        # Typed output is read from the answer again, as a type need not survive a round trip.
        result = records.dump_result(attrs.evolve(run, output=None)) if run else None
        state, error = "done", None
        if isinstance(outcome, ADKError):
            state, error = "failed" if may_have_started else "unsent", records.dump_error(outcome)
        self._execute(_WRITE, *key, state, spent.cost, spent.tokens, error, result)

    def close(self) -> None:
        """Releases the file. A request that has yet to go out then fails to be recorded."""
        self._occurrences.close()
        with self._lock:
            self._db.close()
        # On Python 3.14, a signal handler's exception can leave a `with` block's lock held.
        with contextlib.suppress(RuntimeError):
            self._lock.release()

    def _execute(self, statement: str, *values: object) -> Any:
        """Runs one statement as a transaction, and returns its first row."""
        with self._noting_failure(), self._lock:
            return self._db.execute(statement, values).fetchone()

    @contextlib.contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            message = f"The checkpoint {self._path} cannot be read or written: {error}"
            self.failure = self.failure or ADKError(message)
            raise ADKError(message) from None
