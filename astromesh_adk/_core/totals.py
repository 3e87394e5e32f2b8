"""Adds up the usage of several runs."""

from astromesh_adk._core.results import RunResult

_ROW_KEY = ("provider", "model", "role")
_SUMMED = ("calls", "tokens_in", "tokens_out", "tokens_cached", "cost")


def add_usage(total: RunResult, part: RunResult) -> None:
    """Adds `part` to `total`, with one row for each model. An unknown cost stays unknown."""
    total.tokens = {key: count + part.tokens.get(key, 0) for key, count in total.tokens.items()}
    total.cost = _sum(total.cost, part.cost)
    rows = {tuple(map(row.get, _ROW_KEY)): row for row in total.by_model}
    for row in part.by_model:
        known = rows.get(key := tuple(map(row.get, _ROW_KEY)))
        sums = {name: _sum(known.get(name), row.get(name)) for name in _SUMMED} if known else {}
        rows[key] = row | sums
    total.by_model = list(rows.values())


def _sum(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else first + second
