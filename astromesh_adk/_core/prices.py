"""The list prices of known models, from the `prices` extra."""

import contextlib
import functools
from types import ModuleType
from typing import Any


def list_price(
    model: str,
    tokens_in: int,
    tokens_out: int,
    tokens_cached: int = 0,
    *,
    provider: str | None = None,
    url: str | None = None,
) -> float | None:
    """Returns the dollars for one request, or None if the model is unknown or the extra missing.

    The seller is the one at `url`, or else `provider`. With neither, it is the model's maker.
    """
    if (catalog := _catalog()) is None or not (seller := _seller(model, provider, url)):
        return None
    usage = catalog.Usage(
        input_tokens=tokens_in,
        output_tokens=tokens_out,
        cache_read_tokens=min(tokens_cached, tokens_in),
    )
    try:
        return float(catalog.calc_price(usage, model, **seller).total_price)
    except (LookupError, ValueError):
        return None


@functools.lru_cache(maxsize=256)
def _seller(model: str, provider: str | None, url: str | None) -> dict[str, str | None] | None:
    """Is cached, because the catalog searches all of a seller's models anew after each miss."""
    catalog: Any = _catalog()
    sellers = [{"provider_api_url": url}] * bool(url) + [{"provider_id": provider}]
    for seller in sellers:
        with contextlib.suppress(LookupError, ValueError):
            catalog.calc_price(catalog.Usage(), model, **seller)
            return seller
    return None


@functools.cache
def _catalog() -> ModuleType | None:
    try:
        import genai_prices
    except ModuleNotFoundError:
        return None
    return genai_prices
