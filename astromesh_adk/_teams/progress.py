"""What a team's members have done so far, and the result or the error that it amounts to."""

import copy
from typing import Any

import attrs
import msgspec

from astromesh_adk._agent.call import Call
from astromesh_adk._core.pending import Stored, read_stored
from astromesh_adk._core.results import PendingCall, RunResult
from astromesh_adk._core.usage import add_usage
from astromesh_adk._local.recorder import RunRecorder
from astromesh_adk._remote.gate import is_gate_call
from astromesh_adk._teams.members import filters_output
from astromesh_adk._teams.team import Team
from astromesh_adk.exceptions import (
    ADKError,
    ConfigurationError,
    RemoteError,
    RemoteUnavailableError,
)

ID_PREFIX = "team-"
LIFETIME = 24 * 3600


class Waiting(msgspec.Struct):
    """A member's pending call. `member` is its place in the team."""

    member: int
    name: str
    pending: PendingCall


class Paused(Stored, kw_only=True):
    """A team's run that waits for a person."""

    query: str
    context: dict[str, Any] | None
    waiting: list[Waiting]
    answers: dict[int, str]


def read_paused(stored: bytes, team: Team) -> Paused:
    paused = read_stored(stored, Paused)
    names = dict(enumerate(member.name for member in team.members))
    for waiting in paused.waiting:
        if names.get(waiting.member) != waiting.name:
            raise ConfigurationError(
                f"Nothing ran, because the team's members changed after {waiting.name!r} asked"
            )
    return paused


@attrs.define
class Turn:
    """One run of one member.

    Attributes:
        for_lead: Whether the lead asked for it, and so counts its usage and its proposals.
        result: What there is of it, which is not much if it failed.
    """

    member: int
    for_lead: bool
    result: RunResult | None = None
    error: Exception | None = None

    @property
    def finished(self) -> bool:
        return self.result is not None and self.error is None


@attrs.define
class Progress:
    """One run of a team.

    Attributes:
        earlier_answers: The answers from before the approval that this run goes on from.
        earlier_waiting: The other calls that were waiting then.
    """

    team: Team
    call: Call
    turns: list[Turn] = attrs.Factory(list)
    earlier_answers: dict[int, str] = attrs.Factory(dict)
    earlier_waiting: list[Waiting] = attrs.Factory(list)
    _recorder: RunRecorder = attrs.Factory(lambda self: RunRecorder(self.call), takes_self=True)

    def begin(self, member: int, for_lead: bool) -> Turn:
        self.turns.append(turn := Turn(member, for_lead))
        return turn

    def answers(self) -> dict[int, str]:
        """Returns each member's latest answer, by its place in the team."""
        new = {
            turn.member: turn.result.answer for turn in self.turns if turn.result and turn.finished
        }
        return self.earlier_answers | new

    def waiting(self) -> list[Waiting]:
        """Returns the calls that a person has to answer, in the order in which to offer them."""
        calls = list(self.earlier_waiting)
        for turn in self.turns:
            if not turn.result:
                continue
            # A node's gate forgets its call at that member's next turn.
            calls = [
                call
                for call in calls
                if call.member != turn.member or not is_gate_call(call.pending.id)
            ]
            if turn.result.pending:
                calls.append(Waiting(turn.member, self._name(turn), turn.result.pending))
        return sorted(calls, key=lambda call: call.member)

    def failure(self) -> Turn | None:
        """Returns the first failed turn of a member that did not succeed when asked again."""
        latest = {turn.member: turn for turn in self.turns}
        return next((turn for turn in latest.values() if turn.error), None)

    def result(self, final: RunResult | None) -> RunResult:
        """Returns the team's result. `final` is that of the member whose answer is the team's."""
        result, shown = self._recorder.result(""), self._shown_runs()
        result.steps = [
            {"agent": self._name(turn), "answer": None if turn.error else run.answer}
            | {"steps": run.steps}
            for turn, run in shown
            if turn.finished or run.steps  # the tools of a member that failed have still run
        ]
        if result.trace:
            result.trace["subagentes"] = [run.trace for _, run in shown if run.trace]
        lead_reported = any(turn.result for turn in self.turns if turn.member == 0)
        for turn in self.turns:
            if turn.result and not (turn.for_lead and lead_reported):
                add_usage(result, turn.result)
                result.metadata["propuestas"] += [
                    entry | {"via": entry.get("via") or self._name(turn)}
                    for entry in turn.result.metadata.get("propuestas", ())
                ]
        result.model = "multi"
        if final:
            result.answer, result.metadata["data"] = final.answer, final.metadata.get("data")
        elif self.team.pattern == "parallel":
            result.answer = "\n\n".join(
                f"## {self.team.members[index].name}\n{answer}"
                for index, answer in sorted(self.answers().items())
            )
        for turn in self.turns:
            # A supervisor reads a worker's refusal as it would any other answer.
            speaks_for_team = not (turn.for_lead and self.team.pattern == "supervisor")
            if turn.result and turn.result.blocked and speaks_for_team:
                result.blocked, result.guardrail = True, turn.result.guardrail
        return result

    def error(self, cause: Exception, turn: Turn | None) -> ADKError:
        """Returns an error of the cause's kind that says who failed, or who was still running."""
        blamed = [turn] if turn else [each for each in self.turns if not each.finished]
        names = ", ".join(dict.fromkeys(repr(self._name(each)) for each in blamed))
        where = f"In the team {self.team.name!r}, {names or 'a member'}"
        if not isinstance(cause, ADKError):
            return ADKError(f"{where} raised {type(cause).__name__}: {cause}")
        # These two kinds promise that nothing ran.
        others_ran = any(each.result for each in self.turns)
        if others_ran and isinstance(cause, ConfigurationError | RemoteUnavailableError):
            error = RemoteError("") if isinstance(cause, RemoteError) else ADKError()
            vars(error).update(vars(cause))
        else:
            error = copy.copy(cause)
        error.args = (f"{where} failed: {cause}",)
        return error

    def _shown_runs(self) -> list[tuple[Turn, RunResult]]:
        """Returns the turns that the caller may see. A supervisor's comes after its workers'."""
        turns, lead = self.turns, self.team.lead
        if lead and filters_output(lead):  # its own steps show the others' answers, filtered
            turns = [turn for turn in turns if turn.member == 0]
        elif self.team.pattern == "supervisor":
            turns = sorted(turns, key=lambda turn: turn.member == 0)
        return [(turn, turn.result) for turn in turns if turn.result]

    def _name(self, turn: Turn) -> str:
        return self.team.members[turn.member].name
