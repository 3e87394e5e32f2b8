"""Agents that answer from a table, for users' tests."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import attrs

from astromesh_adk._core.results import RunResult, StreamEvent


@attrs.frozen
class FakeCall:
    """One run or stream that reached the fake. `attachments` holds OpenAI-style content parts."""

    agent: str
    query: str
    session_id: str
    context: Mapping[str, Any] | None
    origin: str
    connections: Mapping[str, Any] | None = attrs.field(default=None, repr=False)
    attachments: Sequence[Mapping[str, Any]] = attrs.field(default=(), repr=False)


FakeAnswer: TypeAlias = (
    str | RunResult | Sequence[StreamEvent | Exception] | Exception | Callable[[FakeCall], Any]
)
"""What a fake agent answers or raises, or a function that returns that for each call."""


@attrs.define(eq=False)
class FakeAgents:
    """The value of `fake_agents`.

    Attributes:
        answers: The answer for each agent's name. A test may change it on the way.
        calls: Every call so far, in order.
    """

    answers: dict[str, FakeAnswer]
    calls: list[FakeCall] = attrs.Factory(list)
