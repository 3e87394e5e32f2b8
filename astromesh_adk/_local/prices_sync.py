# Generated from prices_async.py by scripts/make_sync.py. Do not edit.
"""Loads the price list, and prices the models of a node's run that the node could not."""

import contextlib
import functools
from collections.abc import Iterable

from astromesh_adk._agent.definition import Definition
from astromesh_adk._app_tools.tree import agents_under
from astromesh_adk._concurrency.user_code_threads import call_user
from astromesh_adk._core import prices, traces
from astromesh_adk._core.results import RunResult
from astromesh_adk._core.usage import total_cost
from astromesh_adk._local.providers import Model, models_of
from astromesh_adk.exceptions import ConfigurationError


def load_prices(models: Iterable[Model | None]) -> None:
    """Loads the list if a model needs it. That is slow, so it never happens on an event loop."""
    if not prices.is_loaded() and any(not model or model.needs_list_price for model in models):
        call_user(prices.catalog)


def price_node_run(result: RunResult, agent: Definition) -> None:
    """Fills in the unknown costs, as for a local run if the agent's definition has that model."""
    unpriced = [entry for entry in result.by_model if entry["cost"] is None]
    if not unpriced:
        return
    defined: dict[str, Model] = {}
    for each in agents_under([agent]):
        with contextlib.suppress(ConfigurationError):  # a handle needs no model that we know
            defined = {model.name: model for model in models_of(each)} | defined
    load_prices(defined.get(entry["model"]) for entry in unpriced)
    for entry in unpriced:
        name, calls = entry["model"], max(entry["calls"], 1)
        model = defined.get(name)
        price = model.price if model else functools.partial(prices.list_price, name)
        # Some prices rise with the size of one request, so price the average one.
        counts = entry["tokens_in"], entry["tokens_out"], entry["tokens_cached"]
        each_call = price(*(count / calls for count in counts))
        entry["cost"] = None if each_call is None else each_call * calls
        for told in traces.all_attributes_of(result.trace, "llm.complete"):
            match told:
                case {"input_tokens": int(sent), "output_tokens": int(written), "cost": 0} if (
                    told.get("model") == name
                ):
                    told["cost"] = price(sent, written, told.get("cached_tokens") or 0)
    result.cost = total_cost(entry["cost"] for entry in result.by_model)
