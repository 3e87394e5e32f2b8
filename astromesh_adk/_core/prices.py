"""The list prices of known models, from the `prices` extra."""

import contextlib
import functools
from typing import Any


def list_price(
    model: str,
    tokens_in: float,
    tokens_out: float,
    tokens_cached: float = 0,
    *,
    provider: str | None = None,
    url: str | None = None,
) -> float | None:
    """Returns the dollars for one request, or None if the model is unknown or the extra missing.

    The seller is the one at `url`, or else `provider`. With neither, it is the model's maker.
    """
    if catalog() is None or not (seller := _seller(model, provider, url)):
        return None
    usage = catalog().Usage(
        input_tokens=round(tokens_in),
        output_tokens=round(tokens_out),
        cache_read_tokens=round(min(tokens_cached, tokens_in)),
    )
    try:
        return float(catalog().calc_price(usage, model, **seller).total_price)
    except (LookupError, ValueError):
        return None


@functools.lru_cache(maxsize=256)
def _seller(model: str, provider: str | None, url: str | None) -> dict[str, str | None] | None:
    """The catalog searches all of a seller's models anew after each miss, hence the cache."""
    sellers = [{"provider_api_url": url}] * bool(url) + [{"provider_id": provider}]
    for seller in sellers:
        with contextlib.suppress(LookupError, ValueError):
            catalog().calc_price(catalog().Usage(), model, **seller)
            return seller
    return None


@functools.cache
def catalog() -> Any:
    """Returns genai-prices with its data loaded, or None if it is not installed."""
    try:
        import genai_prices
    except ModuleNotFoundError:
        return None
    genai_prices.calc_price(genai_prices.Usage(), "gpt-4o")  # it loads its data on first use
    return genai_prices


def is_loaded() -> bool:
    return bool(catalog.cache_info().currsize)
