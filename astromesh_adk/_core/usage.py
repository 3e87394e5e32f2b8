"""A run's tokens and cost. A cost of None is unknown, and so is any sum that includes it."""

from typing import Any

import msgspec

from astromesh_adk._core.prices import list_price
from astromesh_adk._core.results import RunResult
from astromesh_node_api.models import ModelUsage, Usage

_COUNTS = ("calls", "tokens_in", "tokens_out", "tokens_cached")
# A node's labels. It calls a model that it does not recognize "openai_compat".
_SELF_HOSTED = ("hf_tgi", "llamacpp", "ollama", "onnx", "vllm")
_PAID = ("anthropic", "kimi", "openai")


def with_usage(result: RunResult, usage: Usage | None) -> RunResult:
    """Sets the usage that a node reported, and prices the models that the node could not."""
    if usage:
        result.model = usage.model
        result.tokens = {"input": usage.tokens_in, "output": usage.tokens_out}
        result.cost = 0.0
        result.by_model = []
        for entry in usage.by_model:
            cost = node_cost(entry)
            result.by_model.append(msgspec.structs.asdict(entry) | {"cost": cost})
            result.cost = _add_costs(result.cost, cost)
    return result


def node_cost(entry: ModelUsage) -> float | None:
    """A node reports 0 for every model that is missing from its own short price list."""
    if entry.cost or entry.provider in _SELF_HOSTED or not (entry.tokens_in or entry.tokens_out):
        return entry.cost
    # Some prices rise with the size of one request, so price the average one.
    calls = max(entry.calls, 1)
    counts = entry.tokens_in, entry.tokens_out, entry.tokens_cached
    price = list_price(entry.model, *(round(count / calls) for count in counts))
    if price is None:
        return None if entry.provider in _PAID else 0.0
    return price * calls


def add_usage(total: RunResult, part: RunResult) -> None:
    """Adds the tokens, cost and models of `part` to `total`."""
    total.model = total.model or part.model
    total.cost = _add_costs(total.cost, part.cost)
    total.tokens = {
        side: total.tokens.get(side, 0) + part.tokens.get(side, 0) for side in ("input", "output")
    }
    by_model: dict[tuple[Any, ...], dict[str, Any]] = {}
    for entry in (*total.by_model, *part.by_model):
        key = entry.get("provider"), entry.get("model"), entry.get("role")
        earlier = by_model.get(key, {})
        sums = {count: earlier.get(count, 0) + entry.get(count, 0) for count in _COUNTS}
        cost = _add_costs(earlier.get("cost", 0.0), entry.get("cost", 0.0))
        by_model[key] = entry | sums | {"cost": cost}
    total.by_model = list(by_model.values())


def _add_costs(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else first + second
