"""Counts a batch's outcomes, and shows them on a bar."""

import contextlib
from collections.abc import Callable, Iterator

import attrs

from astromesh_adk._batch.budget import Spending, paid_run
from astromesh_adk._batch.rules import Outcome, is_answer
from astromesh_adk._core.extras import needs_extra


@attrs.define
class Tally:
    """The totals of the outcomes so far."""

    failed: int = 0
    spent: Spending = attrs.Factory(Spending)
    is_priced: bool = True

    def add(self, outcome: Outcome) -> None:
        self.failed += not is_answer(outcome)
        self.spent.add(outcome)
        if (run := paid_run(outcome)) and run.cost is None:
            self.is_priced = False

    def cost(self, decimals: int = 4) -> str:
        return f"{self.spent.cost:.{decimals}f}" if self.is_priced else "unknown"


@contextlib.contextmanager
def progress_bar(name: str, total: int | None) -> Iterator[Callable[[Outcome], None]]:
    """Shows a bar, and yields the function that adds an outcome to it."""
    with needs_extra("progress", "progress=True"):
        from tqdm.auto import tqdm
    tally = Tally()

    def show(outcome: Outcome) -> None:
        tally.add(outcome)
        bar.set_postfix_str(f"failed={tally.failed}, cost={tally.cost()}", refresh=False)
        bar.update()

    with tqdm(total=total, desc=name, unit="run") as bar:
        yield show
