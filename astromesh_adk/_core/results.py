"""What a run returns: its result, and the events of its stream."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Generic, Literal, cast, overload

import attrs

from astromesh_adk.exceptions import ConfigurationError

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    OutputT = TypeVar("OutputT", default=Any)
else:
    from typing import TypeVar

    OutputT = TypeVar("OutputT")  # a default needs Python 3.13

_T = TypeVar("_T")
# Users store what `to_dict` returns. Add fields only with defaults, or raise this.
_DICT_VERSION = 1

_short = reprlib.Repr()
_short.maxstring = 60


@attrs.frozen
class Proposal:
    """A call of a tool with `mode="propose"`. It did not run, and is left to your own code.

    Attributes:
        tool: The tool's name.
        kind: "adk" for a Python tool, or else the kind of the node's tool, such as "api".
        target: The agent that has the Python tool, or the node's API or integration.
        operation: The tool's name in that target.
        arguments: What the model wanted to call it with.
        via: The sub-agent or team member that made the call, if one did.
    """

    tool: str
    kind: str
    target: str
    operation: str
    arguments: Any
    via: str | None = None


@attrs.frozen
class PendingCall:
    """A tool call that waits for `Agent.confirm` or `Agent.reject`.

    Attributes:
        tool: The tool's name.
        arguments: What it would be called with. None if the node did not tell.
        id: Names this one call.
    """

    tool: str
    arguments: dict[str, Any] | None
    id: str | None = attrs.field(default=None, eq=False)


def run_metadata(
    remote: str | None = None,
    propuestas: list[dict[str, Any]] | None = None,
    data: Any = None,
    chain: dict[str, Any] | None = None,
) -> dict[str, Any]:
    return {"remote": remote, "propuestas": propuestas or [], "data": data, "chain": chain}


def run_step(**fields: Any) -> dict[str, Any]:
    """Returns a step with the keys that the node gives each one."""
    keys = ("thought", "action", "action_input", "observation", "result", "recorte")
    return dict.fromkeys(keys) | fields


@attrs.define(repr=False)
class RunResult(Generic[OutputT]):
    """A finished run.

    Attributes:
        answer: The agent's answer, or a guardrail's refusal.
        steps: Dicts with `thought`, `action`, `action_input`, `observation` and `result`.
        trace: The run's spans. A node's WebSocket sends none, so after such a stream it is
            None unless callbacks or OpenTelemetry watched the run.
        cost: The sum over `by_model`, in dollars. None if a paid model has no known price.
        tokens: `{"input": ..., "output": ...}`.
        latency_ms: The whole call, measured on the client.
        model: The first model that answered.
        metadata: `remote` (the node's URL, or None), `propuestas`, `data` and `chain`.
        session_id: Pass it to the next run to continue the conversation.
        blocked: Whether a guardrail stopped the run.
        guardrail: Which one: `direction`, `rule` and `reason`.
        by_model: Calls, tokens and cost for each model.
        pending: The call that waits for `Agent.confirm` or `Agent.reject`, if any.
        output: The validated value of `output_type`, or None without one.
    """

    answer: str
    steps: list[dict[str, Any]] = attrs.Factory(list)
    trace: dict[str, Any] | None = None
    cost: float | None = 0.0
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
        """The calls that were only proposed, and did not run."""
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

    @property
    def propuestas(self) -> list[dict[str, Any]]:
        """The same proposals as dicts, with the node's Spanish keys."""
        return list(self.metadata.get("propuestas", ()))

    def to_dict(self) -> dict[str, Any]:
        """Returns the result as plain JSON values, to store or send. `from_dict` reads it back.

        Raises:
            ConfigurationError: A field holds a value that JSON cannot carry.
        """
        from astromesh_adk._core.json import snapshot  # as msgspec is slow to load

        return snapshot({"version": _DICT_VERSION, **attrs.asdict(self, recurse=False)}, "result")

    @overload
    @classmethod
    def from_dict(cls, data: Mapping[str, Any], output_type: None = None) -> RunResult: ...
    @overload
    @classmethod
    def from_dict(cls, data: Mapping[str, Any], output_type: type[_T]) -> RunResult[_T]: ...
    @classmethod
    def from_dict(cls, data: Mapping[str, Any], output_type: type[Any] | None = None) -> RunResult:
        """Returns the result that `to_dict` described.

        `output` is plain JSON. With `output_type`, it is read from the answer as the run did.

        Raises:
            ConfigurationError: `data` does not describe a result, or a later release wrote it.
        """
        import msgspec

        from astromesh_adk._core.answers import value_in_answer
        from astromesh_adk._core.json import DECODE_ERRORS
        from astromesh_adk._core.schemas import validate

        match data:
            case {"version": int(version)} if version > _DICT_VERSION:
                raise ConfigurationError(
                    f"A later release of astromesh_adk wrote this result, in format {version}"
                )
        try:
            result = msgspec.convert(data, RunResult[Any])
            if output_type and result.metadata.get("data") is not None:
                # Not from `output`, which the type's own validators have already changed.
                result.output = value_in_answer(result, output_type)
            elif output_type:
                result.output = validate(result.output, output_type)
        except DECODE_ERRORS as error:
            raise ConfigurationError(f"This is not a result from to_dict(): {error}") from None
        return result

    def __repr__(self) -> str:
        cost = None if self.cost is None else f"{self.cost:g}"
        blocked = ", blocked=True" if self.blocked else ""
        return (
            f"RunResult(answer={_short.repr(self.answer)}, steps={len(self.steps)}, "
            f"tokens={self.tokens}, cost={cost}{blocked})"
        )


@attrs.define
class StreamEvent:
    """One event of a stream.

    Attributes:
        type: `token`, `step`, `tool_result` (only if asked for), or `done`, which is always last.
        content: A `token`'s text.
        step: A `step`'s tool call: `id`, `name` and `arguments`. For a `tool_result`, that call's
            `id` and `name`, `ok`, and its `output` text where that is known.
        result: The result, on `done`.
        agent: In a team's stream, the name of the member that speaks.
    """

    type: Literal["token", "step", "tool_result", "done"]
    content: str = ""
    step: dict[str, Any] | None = None
    result: RunResult | None = None
    agent: str | None = None


def step_event(name: str, arguments: Any, call_id: str | None = None) -> StreamEvent:
    return StreamEvent("step", step={"id": call_id, "name": name, "arguments": arguments})


def tool_result_event(
    name: str | None, call_id: str | None, ok: bool, output: str | None = None
) -> StreamEvent:
    return StreamEvent(
        "tool_result", step={"id": call_id, "name": name, "ok": ok, "output": output}
    )
