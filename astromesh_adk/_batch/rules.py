"""A batch's arguments, and how each item becomes a call."""

import contextvars
import math
import os
from collections.abc import AsyncIterable, Iterable, Mapping
from typing import Any, NotRequired, TypeAlias, TypedDict, cast

import attrs

from astromesh_adk._agent.attachments import Attachment
from astromesh_adk._agent.call import Call, RunOptions, check_options, new_call
from astromesh_adk._agent.definition import Definition
from astromesh_adk._core.checks import require_positive, require_text
from astromesh_adk._core.results import RunResult
from astromesh_adk.exceptions import ADKError, ConfigurationError


class Query(TypedDict):
    """A batch item that is more than a text.

    Attributes:
        query: What to ask.
        id: Your name for the item, by which a checkpoint tells it from another that asks the same.
        session_id: The conversation that it continues. The items of one session run in order.
        context: Variables to add to the batch's.
        attachments: Images and PDFs to add to the batch's.
    """

    query: str
    id: NotRequired[str | int | None]
    session_id: NotRequired[str | None]
    context: NotRequired[Mapping[str, Any] | None]
    attachments: NotRequired[Iterable[Attachment] | None]


class BatchOptions(RunOptions, total=False):
    """The keywords of a batch. Those of `RunOptions` hold for each item.

    Attributes:
        context: Variables for every item.
        checkpoint: A file that records each item, so that the same call resumes the job.
        resend: Send again each item for which the checkpoint has no answer, even if it has run.
        rate: The most requests a second, if you know the limit. Otherwise the batch finds it.
        max_cost: Start no item once the job has cost this many dollars.
        max_tokens: Start no item once the job has used this many tokens, input and output.
    """

    context: Mapping[str, Any] | None
    checkpoint: str | os.PathLike[str] | None
    resend: bool
    rate: float | None
    max_cost: float | None
    max_tokens: int | None


BatchItem: TypeAlias = str | Query | Mapping[str, Any]
"""One item of a batch: a query, or a dict with the keys of `Query`."""
Outcome: TypeAlias = RunResult | ADKError


def is_answer(outcome: Outcome) -> bool:
    """An error is no answer, and nor is a guardrail's refusal or a request for approval."""
    return not (isinstance(outcome, ADKError) or outcome.blocked or outcome.pending)


@attrs.frozen(eq=False, repr=False)
class Item:
    """An item that was checked. `session` is None unless the caller gave one."""

    call: Call
    id: str | None
    session: str | None


@attrs.define(eq=False, repr=False)
class Batch:
    """A batch's checked arguments. `template` is a call with the options that all items share."""

    template: Call
    queries: object
    concurrency: int
    progress: bool
    checkpoint: str | os.PathLike[str] | None = None
    resend: bool = False
    rate: float | None = None
    max_cost: float | None = None
    max_tokens: int | None = None
    context: contextvars.Context = attrs.field(init=False, factory=contextvars.copy_context)

    def __attrs_post_init__(self) -> None:
        # A data frame would yield the names of its columns.
        is_one = isinstance(self.queries, str | bytes | Mapping) or hasattr(self.queries, "columns")
        if is_one or not isinstance(self.queries, Iterable | AsyncIterable):
            kind = type(self.queries).__name__
            raise ConfigurationError(f"queries must be many queries, not one {kind}")
        require_positive(self.concurrency, "concurrency")
        self.rate = _amount(self.rate, "rate")
        self.max_cost = _amount(self.max_cost, "max_cost")
        if self.max_tokens is not None:
            require_positive(self.max_tokens, "max_tokens")
        if not isinstance(self.resend, bool):
            raise ConfigurationError(f"resend must be True or False, not {self.resend!r}")
        if self.checkpoint is None:
            if self.resend:
                raise ConfigurationError("resend=True needs a checkpoint")
        elif isinstance(self.checkpoint, str | os.PathLike) and self.checkpoint:
            self.checkpoint = os.path.abspath(os.path.expanduser(self.checkpoint))
        else:
            raise ConfigurationError(f"checkpoint must be a file's path, not {self.checkpoint!r}")

    def check(self, item: BatchItem) -> Item:
        """Returns the item with its call, or raises `ConfigurationError`."""
        fields: Mapping[str, Any] = item if isinstance(item, Mapping) else {"query": item}
        if unknown := fields.keys() - Query.__annotations__:
            raise ConfigurationError(
                f"An item takes only {', '.join(Query.__annotations__)}: "
                f"put {sorted(map(str, unknown))} under context"
            )
        if fields.get("query") is None:
            raise ConfigurationError("This item has no query")
        shared, context = self.template, fields.get("context")
        if shared.context is not None and isinstance(context, Mapping | None):
            context = {**shared.context, **(context or {})}
        own = new_call(
            shared.agent,
            fields.get("query"),
            session_id=fields.get("session_id"),
            context=context,
            target=shared.target,
            options={"attachments": fields.get("attachments")},
        )
        call = attrs.evolve(
            shared,
            query=own.query,
            session_id=own.session_id,
            context=own.context,
            attachments=shared.attachments + own.attachments,
        )
        session = None if fields.get("session_id") is None else own.session_id
        return Item(call, _item_id(fields.get("id")), session)


def new_batch(
    agent: Definition,
    queries: object,
    concurrency: int,
    progress: bool,
    output_type: type[Any] | None,
    options: BatchOptions,
) -> Batch:
    """Checks the arguments, and chooses the target."""
    check_options(options, BatchOptions, "concurrency", "progress", "output_type")
    rest: dict[str, Any] = dict(options)
    names = BatchOptions.__annotations__.keys() - RunOptions.__annotations__
    own = {name: rest.pop(name) for name in names & rest.keys()}
    context = own.pop("context", None)
    template = new_call(
        agent, "", context=context, output_type=output_type, options=cast(RunOptions, rest)
    )
    return Batch(template, queries, concurrency, progress, **own)


def _amount(value: Any, name: str) -> float | None:
    if value is None:
        return None
    is_number = hasattr(value, "__float__") and not isinstance(value, bool)  # a Decimal is one
    if not (is_number and 0 < float(value) < math.inf):
        raise ConfigurationError(f"{name} must be a number above 0, not {value!r}")
    return float(value)


def _item_id(value: object) -> str | None:
    if value is None:
        return None
    if hasattr(value, "__index__") or type(value).__name__ == "UUID":  # uuid is slow to load
        return str(value)
    return require_text(value, "an id that is not a whole number or a UUID")
