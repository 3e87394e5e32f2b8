"""A run's tokens and cost."""

import msgspec

from astromesh_adk._core.results import RunResult
from astromesh_node_api.models import Usage


def with_usage(result: RunResult, usage: Usage | None) -> RunResult:
    if usage:
        result.model = usage.model
        result.tokens = {"input": usage.tokens_in, "output": usage.tokens_out}
        result.by_model = [msgspec.structs.asdict(entry) for entry in usage.by_model]
        result.cost = sum([entry.cost for entry in usage.by_model], 0.0)
    return result
