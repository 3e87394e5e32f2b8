"""A run's tokens and cost. A cost of None is unknown, and so is any sum that includes it."""

from collections.abc import Iterable
from typing import Any

import msgspec

from astromesh_adk._core.results import RunResult
from astromesh_node_api.models import ModelUsage, Usage

_COUNTS = ("calls", "tokens_in", "tokens_out", "tokens_cached")
# A node's labels for its own providers. Under any other, a model may be a paid one.
_SELF_HOSTED = ("hf_tgi", "llamacpp", "ollama", "onnx", "vllm")


def with_usage(result: RunResult, usage: Usage | None) -> RunResult:
    """Sets the usage that a node reported."""
    if usage:
        result.model = usage.model
        result.tokens = {"input": usage.tokens_in, "output": usage.tokens_out}
        result.by_model = [
            msgspec.structs.asdict(entry) | {"cost": node_cost(entry)} for entry in usage.by_model
        ]
        result.cost = total_cost(entry["cost"] for entry in result.by_model)
    return result


def node_cost(entry: ModelUsage) -> float | None:
    """A node reports 0 for every model that is missing from its own short price list."""
    is_free = entry.provider in _SELF_HOSTED or not (entry.tokens_in or entry.tokens_out)
    return entry.cost if entry.cost or is_free else None


def add_usage(total: RunResult, part: RunResult) -> None:
    """Adds the tokens, cost and models of `part` to `total`."""
    total.model = total.model or part.model
    total.cost = total_cost([total.cost, part.cost])
    total.tokens = {
        side: total.tokens.get(side, 0) + part.tokens.get(side, 0) for side in ("input", "output")
    }
    by_model: dict[tuple[Any, ...], dict[str, Any]] = {}
    for entry in (*total.by_model, *part.by_model):
        key = entry.get("provider"), entry.get("model"), entry.get("role")
        earlier = by_model.get(key, {})
        sums = {count: earlier.get(count, 0) + entry.get(count, 0) for count in _COUNTS}
        cost = total_cost([earlier.get("cost", 0.0), entry.get("cost", 0.0)])
        by_model[key] = entry | sums | {"cost": cost}
    total.by_model = list(by_model.values())


def total_cost(costs: Iterable[float | None]) -> float | None:
    total = 0.0
    for cost in costs:
        if cost is None:
            return None
        total += cost
    return total
