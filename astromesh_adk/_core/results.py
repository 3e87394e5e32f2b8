"""What a run gives back."""

from __future__ import annotations

import reprlib
from typing import TYPE_CHECKING, Any, Generic, Literal, cast

import attrs

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    OutputT = TypeVar("OutputT", default=Any)
else:
    from typing import TypeVar

    OutputT = TypeVar("OutputT")  # a default needs Python 3.13

_short = reprlib.Repr()
_short.maxstring = 60


@attrs.frozen
class Proposal:
    """A write that a `mode: propose` tool left for someone to carry out."""

    tool: str
    kind: str
    target: str
    operation: str
    arguments: Any
    via: str | None = None


@attrs.frozen
class PendingCall:
    """A gated tool call that awaits `Agent.confirm`.

    `arguments` is None after a WebSocket stream, on which the node does not send them.
    """

    tool: str
    arguments: dict[str, Any] | None


def run_metadata(
    remote: str | None = None,
    propuestas: list[dict[str, Any]] | None = None,
    data: Any = None,
    chain: dict[str, Any] | None = None,
) -> dict[str, Any]:
    return {"remote": remote, "propuestas": propuestas or [], "data": data, "chain": chain}


def run_step(**fields: Any) -> dict[str, Any]:
    """A step with the keys that the node gives each one."""
    keys = ("thought", "action", "action_input", "observation", "result", "recorte")
    return dict.fromkeys(keys) | fields


@attrs.define(repr=False)
class RunResult(Generic[OutputT]):
    """A finished run.

    Attributes:
        answer: The agent's answer, or a guardrail's refusal.
        steps: Dicts with `thought`, `action`, `action_input`, `observation` and `result`.
        trace: The run's spans. None after a WebSocket stream.
        cost: The sum over `by_model`, in the provider's currency.
        tokens: `{"input": ..., "output": ...}`.
        latency_ms: The whole call, measured on the client.
        model: The first model that answered.
        metadata: `remote` (the node's URL, or None), `propuestas`, `data` and `chain`.
        session_id: Pass it to the next run to continue the conversation.
        blocked: Whether a guardrail stopped the run.
        guardrail: Which one: `direction`, `rule` and `reason`.
        by_model: Calls, tokens and cost for each model.
        pending: The gated call that awaits `Agent.confirm`, if any.
        output: The validated value of `output_type`, or None without one.
    """

    answer: str
    steps: list[dict[str, Any]] = attrs.Factory(list)
    trace: dict[str, Any] | None = None
    cost: float = 0.0
    tokens: dict[str, int] = attrs.Factory(lambda: {"input": 0, "output": 0})
    latency_ms: float = 0.0
    model: str = ""
    metadata: dict[str, Any] = attrs.Factory(run_metadata)
    session_id: str = ""
    blocked: bool = False
    guardrail: dict[str, Any] | None = None
    by_model: list[dict[str, Any]] = attrs.Factory(list)
    pending: PendingCall | None = None
    output: OutputT = cast("Any", None)  # noqa: RUF009

    @property
    def proposals(self) -> list[Proposal]:
        """The typed view of `metadata["propuestas"]`."""
        return [
            Proposal(
                tool=entry.get("tool", ""),
                kind=entry.get("tipo", ""),
                target=entry.get("destino", ""),
                operation=entry.get("operacion", ""),
                arguments=entry.get("argumentos"),
                via=entry.get("via"),
            )
            for entry in self.metadata.get("propuestas", ())
        ]

    def __repr__(self) -> str:
        blocked = ", blocked=True" if self.blocked else ""
        return (
            f"RunResult(answer={_short.repr(self.answer)}, steps={len(self.steps)}, "
            f"tokens={self.tokens}, cost={self.cost:g}{blocked})"
        )


@attrs.define
class StreamEvent:
    """One event of a stream.

    Attributes:
        type: `token`, `step`, or `done` (always the last).
        content: A `token`'s text.
        step: A `step`'s tool call: `id`, `name` and `arguments`.
        result: The result, on `done`.
    """

    type: Literal["token", "step", "done"]
    content: str = ""
    step: dict[str, Any] | None = None
    result: RunResult | None = None


def step_event(name: str, arguments: Any, call_id: str | None = None) -> StreamEvent:
    return StreamEvent("step", step={"id": call_id, "name": name, "arguments": arguments})
