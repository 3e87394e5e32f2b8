"""What a batch has spent, and whether it may start another item."""

import math

import attrs

from astromesh_adk._agent.runtime import LocalRuntime
from astromesh_adk._batch.participants import participants
from astromesh_adk._batch.rules import Batch, Outcome
from astromesh_adk._core.results import RunResult
from astromesh_adk.exceptions import ADKError, ConfigurationError


def paid_run(outcome: Outcome) -> RunResult | None:
    """Returns the result, or what there is of a run that failed."""
    return outcome.result if isinstance(outcome, ADKError) else outcome


def _reported_usage(outcome: Outcome) -> RunResult | None:
    """A run that was stopped before it reported any tokens says nothing about what runs cost."""
    run = paid_run(outcome)
    is_whole = run and run is outcome and not run.blocked
    return run if run and (is_whole or any(run.tokens.values())) else None


@attrs.define
class Spending:
    """The usage of some runs. `cost` leaves out what has no known price."""

    runs: int = 0
    cost: float = 0.0
    tokens: int = 0

    def add(self, outcome: Outcome) -> None:
        if run := _reported_usage(outcome):
            self.runs += 1
            self.cost += run.cost or sum(entry.get("cost") or 0.0 for entry in run.by_model)
            self.tokens += run.tokens.get("input", 0) + run.tokens.get("output", 0)


class Budget:
    """Holds a batch to `max_cost` and `max_tokens`."""

    def __init__(self, batch: Batch) -> None:
        self.spent = Spending()
        self._max_cost = batch.max_cost or math.inf
        self._max_tokens = batch.max_tokens or math.inf
        self._has_limit = bool(batch.max_cost or batch.max_tokens)
        self._cannot_count: str | None = None
        for agent, target in participants(batch.template) if batch.max_cost else ():
            if isinstance(target, LocalRuntime) and agent.model:
                from astromesh_adk._local.providers import unpriced_models

                if names := unpriced_models(agent):
                    raise ConfigurationError(
                        f"max_cost cannot be kept, because {', '.join(names)} has no known price. "
                        "Give its `prices` in model_config, or use max_tokens."
                    )

    def add(self, outcome: Outcome) -> None:
        self.spent.add(outcome)
        self.check_usage(outcome)

    def check_usage(self, outcome: Outcome) -> None:
        """Notes a run whose usage is not known, as the budget would then never be reached."""
        if not (self._has_limit and (run := _reported_usage(outcome))):
            return
        if run.by_model and not any(run.tokens.values()):
            self._cannot_count = f"{run.model} reports no usage, so no budget can be kept"
        elif run.metadata.get("chain"):
            self._cannot_count = "a node reports no usage for a chain, so no budget can be kept"
        elif self._max_cost < math.inf and (names := _unpriced_in(run)):
            self._cannot_count = (
                f"max_cost cannot be kept: {', '.join(names)} has no known price. Use max_tokens."
            )

    def has_room_beside(self, running: int) -> bool:
        """Whether some would be left if the runs in flight cost what the average one has."""
        if not (running and self._has_limit):
            return True
        spent = self.spent
        return spent.runs > 0 and not self._is_reached(1 + running / spent.runs)

    def refusal(self) -> ADKError | None:
        """Returns the error for a new item, if none may start."""
        if self._cannot_count:
            return ConfigurationError(f"Not sent, because {self._cannot_count}")
        if not self._is_reached(1):
            return None
        if self.spent.tokens >= self._max_tokens:
            used = f"used {self.spent.tokens:,} tokens, and max_tokens is {self._max_tokens:,}"
        else:
            used = f"cost ${self.spent.cost:g}, and max_cost is ${self._max_cost:g}"
        return ADKError(f"Not sent, because the budget is spent: the job has {used}")

    def _is_reached(self, factor: float) -> bool:
        factor += 1e-9  # or ten runs of 0.1 would not add up to 1
        spent = self.spent
        return spent.cost * factor >= self._max_cost or spent.tokens * factor >= self._max_tokens


def _unpriced_in(run: RunResult) -> list[str]:
    names = [str(entry.get("model")) for entry in run.by_model if entry.get("cost") is None]
    return names or ([run.model or "the model"] if run.cost is None else [])
