"""A batch's rules: what an item is, when to stop sending, and what progress shows."""

import contextlib
import contextvars
from collections.abc import AsyncIterable, Callable, Iterable, Iterator, Mapping
from typing import Any, NotRequired, TypeAlias, TypedDict

from astromesh_adk._agent.call import Call, new_call
from astromesh_adk._core.checks import require_positive
from astromesh_adk._core.extras import needs_extra
from astromesh_adk._core.results import RunResult
from astromesh_adk.exceptions import (
    ADKError,
    AgentNotFoundError,
    ConfigurationError,
    ModelError,
    RemoteError,
    RemoteUnavailableError,
)


class Query(TypedDict):
    """A batch item with its own session, or with context to add to the batch's."""

    query: str
    session_id: NotRequired[str | None]
    context: NotRequired[Mapping[str, Any] | None]


BatchItem: TypeAlias = str | Query | Mapping[str, Any]
Outcome: TypeAlias = RunResult | ADKError
Numbered: TypeAlias = tuple[int, Outcome]


class Batch:
    """`template` is a call with the options that all items share."""

    def __init__(self, template: Call, items: object, concurrency: int, progress: bool) -> None:
        require_positive(concurrency, "concurrency")
        if isinstance(items, str | bytes | Mapping) or not isinstance(
            items, Iterable | AsyncIterable
        ):
            raise ConfigurationError(
                f"queries must be many queries, not one {type(items).__name__}"
            )
        self.concurrency = concurrency
        self.context = contextvars.copy_context()
        self._template = template
        self._progress = progress
        self._fatal: RemoteError | ModelError | None = None

    def call_for(self, item: BatchItem) -> Call | ADKError:
        if fatal := self._fatal:
            skipped = type(fatal)(f"Not sent, because an earlier item failed: {fatal}")
            vars(skipped).update(vars(fatal))
            return skipped
        fields: Mapping[str, Any] = item if isinstance(item, Mapping) else {"query": item}
        shared, context = self._template, fields.get("context")
        if unknown := fields.keys() - Query.__annotations__:
            return ConfigurationError(
                f"An item takes only query, session_id and context: remove {sorted(unknown)}"
            )
        if shared.context is not None and isinstance(context, Mapping | None):
            context = {**shared.context, **(context or {})}
        try:
            return new_call(
                shared.agent,
                fields.get("query"),
                session_id=fields.get("session_id"),
                context=context,
                output_type=shared.output_type,
                target=shared.target,
                options={"timeout": shared.timeout, "origin": shared.origin},
            )
        except ConfigurationError as error:
            return error

    def note(self, outcome: Outcome) -> None:
        """Stops the sending after a failure that every other item would meet too."""
        if isinstance(outcome, RemoteError | ModelError) and (
            isinstance(outcome.__cause__ or outcome, RemoteUnavailableError)
            or outcome.status in (401, 403, 407)
            or _is_locked(outcome.detail)
            or (isinstance(outcome, AgentNotFoundError) and self._is_missing(outcome.detail))
        ):
            self._fatal = self._fatal or outcome

    def _is_missing(self, detail: object) -> bool:
        # The node also says 404 for what fails inside a single run, such as a sub-agent.
        text = str(detail or "not found")
        if text.startswith("Agent '"):
            return text == f"Agent '{self._template.agent.name}' not found"
        return text.lower() == "not found" or text.lstrip().startswith("<")

    @contextlib.contextmanager
    def reporting(self, total: int | None) -> Iterator[Callable[[Numbered], Numbered]]:
        """Returns a function that each outcome passes through."""
        if not self._progress:
            yield lambda numbered: numbered
            return
        with needs_extra("progress", "progress=True"):
            from tqdm.auto import tqdm
        failed, cost = 0, 0.0

        def report(numbered: Numbered) -> Numbered:
            nonlocal failed, cost
            outcome = numbered[1]
            failed += isinstance(outcome, ADKError)
            cost += getattr(getattr(outcome, "result", outcome), "cost", 0.0)
            bar.set_postfix_str(f"failed={failed}, cost={cost:.4f}", refresh=False)
            bar.update()
            return numbered

        with tqdm(total=total, desc=self._template.agent.name, unit="run") as bar:
            yield report


def _is_locked(detail: object) -> bool:
    """After three model failures in a row, the node refuses that agent's runs for a minute."""
    return isinstance(detail, dict) and detail.get("error") == "model_no_eligible_provider"


def as_adk_error(error: Exception) -> ADKError:
    if isinstance(error, ADKError):
        # A traceback would keep the whole request alive, for each of many failures.
        return error.with_traceback(None)
    wrapped = ADKError(f"The agent's handler raised {type(error).__name__}: {error}")
    wrapped.__cause__ = error
    return wrapped
