"""The node's gate, which holds one call of a `confirm:` tool in each session until a person's yes.

No field of a reply names that call. The node appends a notice to the answer, with each argument
cut short, and puts a refusal in the step, which a guardrail may rewrite. Models and tools can
imitate both, so a call is shown only where the trace agrees that it did not run.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import attrs
import msgspec

from astromesh_adk._core import traces
from astromesh_adk._core.ids import new_id
from astromesh_adk._core.json import DECODE_ERRORS
from astromesh_adk._core.results import PendingCall
from astromesh_adk._core.traces import HELD_AT_GATE, Step, Trace

YES = "si"
NO = "No. I do not approve that action, so do not carry it out."
YES_WORDS = frozenset({"si", "confirmo", "dale", "ok", "listo"})
NOTICE = "Para confirmar respondé SI. Voy a ejecutar: "

_SHOWN_CHARACTERS = 80
_MARKS = ("Mn", "Mc", "Cn")  # Unicode's categories for combining and unassigned characters
_ID = re.compile(r"gate-(?:untraced-\w+|(?P<trace_id>\w+))")


class _Held(msgspec.Struct):
    tool: str
    argumentos: dict[str, Any]


class _Refusal(msgspec.Struct):
    error: str
    pendiente: _Held


class _RefusedCall(NamedTuple):
    tried: PendingCall
    named: PendingCall | None  # the call that the refusal says the gate holds
    exact: bool  # whether the refusal is still as the node wrote it


def could_be_yes(text: str) -> bool:
    """Returns whether a node could take this text for a yes.

    A node drops accents, and its Python may know of accents that ours does not.
    """
    plain = text.strip().lower()
    if not plain.isascii():
        letters = unicodedata.normalize("NFD", plain)
        plain = "".join(char for char in letters if unicodedata.category(char) not in _MARKS)
    return plain in YES_WORDS


def is_gate_call(pending_id: str | None) -> bool:
    return bool(pending_id and _ID.fullmatch(pending_id))


def asking_trace_id(pending_id: str | None) -> str | None:
    """Returns the id of the turn that showed this call, if the node let us see it."""
    found = _ID.fullmatch(pending_id or "")
    return found["trace_id"] if found else None


def has_notice(answer: str) -> bool:
    return answer.rfind(NOTICE) >= 0  # on a long answer, several times quicker than `in`


def held_call(
    answer: str, steps: list[Step], trace: Trace | None, human: bool
) -> PendingCall | None:
    """Returns the call that the gate holds after this turn, if there is one."""
    if human:
        held = _announced_call(answer, steps, trace) if has_notice(answer) else None
    else:
        held = _unannounced_call(steps, trace)
    if held is None:
        return None
    turn = (trace or {}).get("trace_id") or f"untraced-{new_id()}"
    return attrs.evolve(held, id=f"gate-{turn}")


def left_waiting(trace: Trace, shown: PendingCall) -> bool:
    """Returns whether this call is the first that the gate refused in that turn."""
    for tried, _, _ in _refusals(traces.steps_in(trace), trace):
        return tried.tool == shown.tool and shown.arguments in (None, tried.arguments)
    return False


def steps_that_ran(steps: list[Step], trace: Trace | None) -> Iterator[Step | None]:
    """Yields each step, or None in place of a call that the node refused to make."""
    runs, refused = _tool_runs(trace), _refused_tools(steps, trace)
    traced = any(traces.spans(trace, "orchestration"))
    for step in steps:
        tool = step.get("action")
        never_ran = traced and not runs[tool]
        yield None if tool in refused and (never_ran or _named_in(step)) else step


def calls_made(tool: str, steps: list[Step], trace: Trace | None) -> list[Any]:
    """Returns the arguments of each call of this tool that the agent or a sub-agent really made."""
    if trace is None:
        ran = filter(None, steps_that_ran(steps, None))
        return [step.get("action_input") for step in ran if step.get("action") == tool]
    return [
        attributes["tool_args"]
        for attributes in traces.all_attributes_of(trace, "tool.call")
        if attributes.get("tool") == tool and "tool_args" in attributes
    ]


def _announced_call(answer: str, steps: list[Step], trace: Trace | None) -> PendingCall | None:
    refusals = list(_refusals(steps, trace))
    for _, named, exact in reversed(refusals):
        if named and exact and answer.endswith(_notice(named)):
            return named
    fitting = [tried for tried, _, _ in refusals if answer.endswith(_notice(tried))]
    if fitting:
        certain = all(other == fitting[0] for other in fitting)
        return PendingCall(fitting[0].tool, fitting[0].arguments if certain else None)
    # The node's own notice is the first one after the model's text.
    reply = traces.last_reply(steps, trace)
    added = f"{answer}\n\n".removeprefix(f"{reply}\n\n" if reply else "")
    tool = re.match(r"\S+", added.partition(NOTICE)[2])
    return PendingCall(tool[0], None) if tool else None


def _unannounced_call(steps: list[Step], trace: Trace | None) -> PendingCall | None:
    """An agent's turn gets no notice, and the gate may hold a call from an earlier turn."""
    for tried, named, exact in _refusals(steps, trace):
        if named and (exact or named == tried):
            return named
        if named or not exact:
            return PendingCall((named or tried).tool, None)
    return None


def _refusals(steps: list[Step], trace: Trace | None) -> Iterator[_RefusedCall]:
    """Yields each call that the gate may have refused, also those of sub-agents."""
    subs = [(traces.steps_in(sub), sub) for sub in traces.sub_traces(trace)]
    for own_steps, own_trace in [(steps, trace), *subs]:
        refused = _refused_tools(own_steps, own_trace)
        filtered = any(traces.spans(own_trace, "guardrails.output"))
        for step in own_steps:
            if step.get("action") in refused:
                named = _named_in(step)
                cut = not named and HELD_AT_GATE in str(step.get("observation"))
                tried = PendingCall(step["action"], step.get("action_input") or {})
                yield _RefusedCall(tried, named, exact=not (filtered or cut))


def _refused_tools(steps: list[Step], trace: Trace | None) -> Counter[str | None]:
    """A refused call is a step for which the node opened no span."""
    asked = Counter(step["action"] for step in steps if step.get("action"))
    return asked - _tool_runs(trace)


def _tool_runs(trace: Trace | None) -> Counter[str | None]:
    return Counter(call.get("tool") for call in traces.attributes_of(trace, "tool.call"))


def _named_in(step: Step) -> PendingCall | None:
    observation = step.get("observation")
    if not isinstance(observation, str) or HELD_AT_GATE not in observation:
        return None
    try:
        refusal = msgspec.json.decode(observation, type=_Refusal)
    except DECODE_ERRORS:
        return None
    held = refusal.pendiente
    return PendingCall(held.tool, held.argumentos) if refusal.error == HELD_AT_GATE else None


def _notice(call: PendingCall) -> str:
    """Returns the notice that the node would write for this call."""
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    listed = ", ".join(f"{key}: {_cut(str(arguments[key]))}" for key in sorted(arguments))
    return NOTICE + (f"{call.tool} con {listed}" if listed else call.tool)


def _cut(text: str) -> str:
    if len(text) <= _SHOWN_CHARACTERS:
        return text
    return f"{text[:_SHOWN_CHARACTERS]}\n... [truncated at {len(text)} chars]"
