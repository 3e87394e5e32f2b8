"""The methods of `Agent` that start many runs."""

from __future__ import annotations

from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    Coroutine,
    Generator,
    Iterable,
)
from typing import TYPE_CHECKING, Any, Generic, Unpack, overload

from astromesh_adk._agent.definition import (
    Definition,
)
from astromesh_adk._batch.rules import BatchItem, BatchOptions, new_batch
from astromesh_adk._core.results import OutputT, RunResult
from astromesh_adk.agents._awaitable import awaitable
from astromesh_adk.exceptions import ADKError

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    T = TypeVar("T", default=Any)  # a call's own output_type


class BatchMethods(Definition, Generic[OutputT]):
    """Runs an agent on many queries."""

    @overload
    def run_many(
        self,
        queries: Iterable[BatchItem] | AsyncIterable[BatchItem],
        concurrency: int = 16,
        progress: bool = False,
        *,
        output_type: None = None,
        **options: Unpack[BatchOptions],
    ) -> Coroutine[Any, Any, list[RunResult[OutputT] | ADKError]]: ...
    @overload
    def run_many(
        self,
        queries: Iterable[BatchItem] | AsyncIterable[BatchItem],
        concurrency: int = 16,
        progress: bool = False,
        *,
        output_type: type[T],
        **options: Unpack[BatchOptions],
    ) -> Coroutine[Any, Any, list[RunResult[T] | ADKError]]: ...
    @awaitable
    def run_many(
        self,
        queries: Iterable[BatchItem] | AsyncIterable[BatchItem],
        concurrency: int = 16,
        progress: bool = False,
        *,
        output_type: type[Any] | None = None,
        **options: Unpack[BatchOptions],
    ) -> Coroutine[Any, Any, list[RunResult[Any] | ADKError]]:
        """Runs each query, and returns the outcomes in the same order.

        A failed item is its `ADKError`, in its place. If the batch is interrupted, the exception's
        `outcomes` is a dict of those that had ended, by index.

        Args:
            queries: Texts, or dicts with the keys of `Query`.
            concurrency: How many run at once.
            progress: Show a bar, which needs the `progress` extra.
            output_type: As on `run`.
            **options: The keywords of `BatchOptions`, such as `checkpoint` and `max_cost`.

        Raises:
            ConfigurationError: An argument other than an item is not valid, or the checkpoint is
                in use or belongs to another agent.
            ADKError: The checkpoint could no longer be written.
        """
        from astromesh_adk._batch.runner_async import run_all

        batch = new_batch(self, queries, concurrency, progress, output_type, options)
        return run_all(batch, queries)

    @overload
    def run_many_sync(
        self,
        queries: Iterable[BatchItem],
        concurrency: int = 16,
        progress: bool = False,
        *,
        output_type: None = None,
        **options: Unpack[BatchOptions],
    ) -> list[RunResult[OutputT] | ADKError]: ...
    @overload
    def run_many_sync(
        self,
        queries: Iterable[BatchItem],
        concurrency: int = 16,
        progress: bool = False,
        *,
        output_type: type[T],
        **options: Unpack[BatchOptions],
    ) -> list[RunResult[T] | ADKError]: ...
    def run_many_sync(
        self,
        queries: Iterable[BatchItem],
        concurrency: int = 16,
        progress: bool = False,
        *,
        output_type: type[Any] | None = None,
        **options: Unpack[BatchOptions],
    ) -> list[RunResult[Any] | ADKError]:
        """The blocking form of `run_many`. The items run on threads."""
        from astromesh_adk._batch.runner_sync import run_all

        batch = new_batch(self, queries, concurrency, progress, output_type, options)
        return run_all(batch, queries)

    @overload
    def iter_many(
        self,
        queries: Iterable[BatchItem] | AsyncIterable[BatchItem],
        concurrency: int = 16,
        progress: bool = False,
        *,
        output_type: None = None,
        **options: Unpack[BatchOptions],
    ) -> AsyncGenerator[tuple[int, RunResult[OutputT] | ADKError], None]: ...
    @overload
    def iter_many(
        self,
        queries: Iterable[BatchItem] | AsyncIterable[BatchItem],
        concurrency: int = 16,
        progress: bool = False,
        *,
        output_type: type[T],
        **options: Unpack[BatchOptions],
    ) -> AsyncGenerator[tuple[int, RunResult[T] | ADKError], None]: ...
    def iter_many(
        self,
        queries: Iterable[BatchItem] | AsyncIterable[BatchItem],
        concurrency: int = 16,
        progress: bool = False,
        *,
        output_type: type[Any] | None = None,
        **options: Unpack[BatchOptions],
    ) -> AsyncGenerator[tuple[int, RunResult[Any] | ADKError], None]:
        """Reads `queries` lazily, runs them, and yields `(index, outcome)` as each one ends.

        It takes the arguments of `run_many`.

        Raises:
            ADKError: As `run_many`.
            Exception: What `queries` raises, after the items under way have been yielded.
        """
        from astromesh_adk._batch.runner_async import run_each

        batch = new_batch(self, queries, concurrency, progress, output_type, options)
        return run_each(batch, queries)

    @overload
    def iter_many_sync(
        self,
        queries: Iterable[BatchItem],
        concurrency: int = 16,
        progress: bool = False,
        *,
        output_type: None = None,
        **options: Unpack[BatchOptions],
    ) -> Generator[tuple[int, RunResult[OutputT] | ADKError], None, None]: ...
    @overload
    def iter_many_sync(
        self,
        queries: Iterable[BatchItem],
        concurrency: int = 16,
        progress: bool = False,
        *,
        output_type: type[T],
        **options: Unpack[BatchOptions],
    ) -> Generator[tuple[int, RunResult[T] | ADKError], None, None]: ...
    def iter_many_sync(
        self,
        queries: Iterable[BatchItem],
        concurrency: int = 16,
        progress: bool = False,
        *,
        output_type: type[Any] | None = None,
        **options: Unpack[BatchOptions],
    ) -> Generator[tuple[int, RunResult[Any] | ADKError], None, None]:
        """The blocking form of `iter_many`. The items run on threads."""
        from astromesh_adk._batch.runner_sync import run_each

        batch = new_batch(self, queries, concurrency, progress, output_type, options)
        return run_each(batch, queries)
