"""The list prices of known models, from the `prices` extra."""

import functools
from types import ModuleType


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
    if (catalog := _catalog()) is None:
        return None
    usage = catalog.Usage(
        input_tokens=tokens_in,
        output_tokens=tokens_out,
        cache_read_tokens=min(tokens_cached, tokens_in),
    )
    for seller in [{"provider_api_url": url}] * bool(url) + [{"provider_id": provider}]:
        try:
            return float(catalog.calc_price(usage, model, **seller).total_price)
        except (LookupError, ValueError):
            continue
    return None


@functools.cache
def _catalog() -> ModuleType | None:
    try:
        import genai_prices
    except ModuleNotFoundError:
        return None
    return genai_prices
