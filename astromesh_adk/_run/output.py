"""Finds a run's typed output and validates it."""

from typing import Any

from astromesh_adk._agent.call import Decision
from astromesh_adk._core.answers import value_in_answer
from astromesh_adk._core.json import DECODE_ERRORS
from astromesh_adk._core.results import RunResult
from astromesh_adk.exceptions import OutputError


def read_output(result: RunResult, output_type: type[Any], decision: Decision | None = None) -> Any:
    """Returns the answer's value, and sets `metadata["data"]` to its JSON."""
    if result.blocked:
        reason = f"a guardrail blocked the run ({(result.guardrail or {}).get('rule')})"
    else:
        try:
            return value_in_answer(result, output_type)
        except DECODE_ERRORS as error:
            reason = str(error)
            if result.pending:
                reason = (
                    f"{result.pending.tool!r} waits for approval, so confirm the error's result"
                )
    name = getattr(output_type, "__name__", output_type)
    failure = OutputError(f"The output is not a valid {name}: {reason}", result, reason)
    if decision and decision.approved:
        failure.add_note("The approved call has run if it is in error.result.steps.")
    raise failure
