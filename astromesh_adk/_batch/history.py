"""Keeps each session's turns whole and in order when a job is resumed."""

import attrs

from astromesh_adk._agent.call import Call
from astromesh_adk._agent.runtime import LocalRuntime
from astromesh_adk._batch.failures import not_sent
from astromesh_adk._batch.participants import members_or_self
from astromesh_adk._batch.rules import Item, Outcome
from astromesh_adk.exceptions import ADKError, OutputError


class History:
    """Restores a local agent's memory from the checkpoint, and stops a session that has a gap."""

    def __init__(self, template: Call) -> None:
        self._memories = [
            (agent, target.memory)
            for agent, target in members_or_self(template.agent, template.target)
            if isinstance(target, LocalRuntime) and agent.memory
        ]
        self._forgotten: set[str] = set()
        self._stopped: dict[str, tuple[ADKError, str]] = {}

    def resumed(self, item: Item, outcome: Outcome) -> None:
        """Notes an item that was answered from the checkpoint."""
        session, call = item.session, item.call
        run = outcome.result if isinstance(outcome, OutputError) else outcome
        if session is None or not self._memories or isinstance(run, ADKError):
            return
        if (run.guardrail or {}).get("direction") == "input":
            return  # a refused query is never remembered
        if not any(memory.recall(agent, session) for agent, memory in self._memories):
            self._forgotten.add(session)
        if session not in self._forgotten:
            return
        agent, memory = self._memories[0]
        if agent is call.agent:
            from astromesh_adk._guardrails.filters import admitted_query

            asked = attrs.evolve(call, query=admitted_query(agent.guardrails, call.query))
            memory.remember(agent, session, asked.content, run.answer)
        else:  # a team's result does not say what each member was asked
            self._stopped[session] = (
                ADKError(),
                f"{agent.name!r} no longer remembers the earlier turns of this session. "
                "To run it from its start, give it a new session_id.",
            )

    def left_for_later(self, item: Item, error: ADKError) -> None:
        """Notes an item that resuming will send, which the rest of its session has to follow."""
        if item.session is not None:
            reason = f"an earlier item of its session did not start: {error}"
            self._stopped[item.session] = error, reason

    def refusal(self, item: Item) -> ADKError | None:
        """Returns the error for an item that would run without an earlier turn of its session."""
        return not_sent(*self._stopped[item.session]) if item.session in self._stopped else None
