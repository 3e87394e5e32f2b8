"""What the node reads in `spec.model`."""

from collections.abc import Iterable, Iterator
from typing import Any

from astromesh_adk._core import shapes
from astromesh_adk._core.shapes import Fields, Problem, Shape
from astromesh_adk._manifests import values

_SELECTION = {
    "provider": shapes.word,
    "source": shapes.word,
    "providerRef": shapes.word,
    "model": shapes.word,
    "context_window": shapes.count,
}
_SAMPLING = {
    "parameters": shapes.mapping,
    "temperature": shapes.number,
    "max_tokens": shapes.count,
    "timeout": shapes.seconds,
}
_ENDPOINT = {"endpoint": values.http_url}
_KEY = {"api_key": values.inline_key, "api_key_env": values.variable_name}
_CENTINELA = {
    "endpoint_name": shapes.word,
    "contract": shapes.mapping,
    "invalid_policy": shapes.word,
    "max_retries": shapes.number,
}
_UNDER_PARAMETERS = dict.fromkeys(
    ("frequency_penalty", "presence_penalty", "reasoning_effort", "seed", "stop", "top_k", "top_p"),
    "It belongs under parameters.",
)


def _block(*groups: dict[str, Shape]) -> Shape:
    known = {key: shape for group in (_SELECTION, *groups) for key, shape in group.items()}
    return Fields(known, advice=_UNDER_PARAMETERS)


_BLOCKS = {
    **dict.fromkeys(
        ("openai_compat", "openai", "azure_openai"), _block(_SAMPLING, _ENDPOINT, _KEY)
    ),
    "ollama": _block(_SAMPLING, _ENDPOINT),
    "litellm": _block(_SAMPLING, _KEY),
    "centinela": _block(_ENDPOINT, _KEY, _CENTINELA),
}
_ANY_BLOCK = _block(_SAMPLING, _ENDPOINT, _KEY, _CENTINELA)
_provider = shapes.one_of(
    *_BLOCKS,
    advice=dict.fromkeys(
        ("anthropic", "hf", "llamacpp", "vllm"), "Use openai_compat with an endpoint, or litellm."
    ),
)


def _candidate(block: Any, path: str) -> Iterable[Problem]:
    """Each provider reads its own keys. The node's providers file decides for a `providerRef`."""
    match block:
        case {"source": str(), "provider": _}:
            return [Problem(f"{path}.provider", "is another name for source: keep one.")]
        case {"source": str(name)} | {"provider": str(name)}:
            name = name.strip().lower()
            key = "source" if "source" in block else "provider"
            return [*_provider(name, f"{path}.{key}")] or _BLOCKS[name](block, path)
        case {"model": str(model)} if "providerRef" not in block:
            return _BLOCKS["litellm" if "/" in model else "openai_compat"](block, path)
    return _ANY_BLOCK(block, path)


def _names_its_provider(block: dict[str, Any], path: str) -> Iterator[Problem]:
    if "provider" not in block and "source" not in block:
        yield Problem(f"{path}.provider", "is missing, so the node would skip this model.")


def _one_layout(model: dict[str, Any], path: str) -> Iterator[Problem]:
    if "default" in model or "roles" in model:
        for key in ("primary", "fallback", "extra", "routing"):
            if key in model:
                advice = "List every model under default.candidates."
                yield Problem(f"{path}.{key}", f"is ignored beside default or roles. {advice}")
        if "default" not in model:
            yield Problem(f"{path}.default", "is missing.")
    elif not any(map(model.get, ("primary", "fallback", "extra"))):
        yield Problem(f"{path}.primary", "is missing.")


_slot = shapes.all_of(_candidate, _names_its_provider)
_strategy = shapes.one_of(
    "capability_match", "cost_optimized", "latency_optimized", "quality_first", "round_robin"
)
_role = Fields(
    {"candidates": shapes.list_of(_candidate, filled=True), "strategy": _strategy}, ["candidates"]
)

MODEL = Fields(
    {
        "primary": _slot,
        "fallback": _slot,
        "extra": shapes.mapping_of(_slot),
        # The node never reads health_check_interval, but its own examples set it.
        "routing": Fields({"strategy": _strategy, "health_check_interval": shapes.seconds}),
        "default": _role,
        "roles": shapes.mapping_of(_role),
    },
    rule=_one_layout,
)
