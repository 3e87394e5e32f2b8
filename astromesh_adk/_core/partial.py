"""What there is of a run that an exception ended, for a parent or a batch to count."""

from astromesh_adk._core.results import RunResult
from astromesh_adk.exceptions import ADKError

_ATTRIBUTE = "_partial_run"  # on the exceptions that have no `result`


def keep_partial_run(error: BaseException, result: RunResult | None) -> RunResult | None:
    """Leaves the result on the error, unless it is an `ADKError` that has one. Returns that one."""
    if isinstance(error, ADKError):
        error.result = error.result or result
    else:
        vars(error)[_ATTRIBUTE] = result
    return partial_run(error)


def partial_run(error: BaseException) -> RunResult | None:
    return error.result if isinstance(error, ADKError) else vars(error).get(_ATTRIBUTE)
