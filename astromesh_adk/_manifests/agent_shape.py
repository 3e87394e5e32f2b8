"""What the node reads in an agent's manifest, key by key."""

from collections.abc import Iterator
from typing import Any

from astromesh_adk._core import shapes
from astromesh_adk._core.shapes import Fields, Problem, chosen_by, list_of, mapping_of, one_of
from astromesh_adk._guardrails.rules import GUARDRAILS
from astromesh_adk._manifests import values
from astromesh_adk._manifests.chains import CHAIN
from astromesh_adk._manifests.model_shapes import MODEL
from astromesh_adk._manifests.tool_shapes import TOOL

NEEDS_REDIS = (
    "A node would load the agent and remember nothing. It needs Redis: "
    "{'conversational': {'backend': 'redis', 'connection': {'url': 'redis://...'}}}"
)

_texts = list_of(shapes.text)


def _connection(schemes: str, example: str) -> Fields:
    return Fields({"url": values.url(schemes, example)}, ["url"])


_postgres = _connection("postgres(ql)?", "postgresql://host/database")
_CONVERSATIONAL = Fields(
    {
        "backend": one_of(
            "redis", advice=dict.fromkeys(("in_memory", "postgres", "sqlite"), NEEDS_REDIS)
        ),
        "connection": _connection("rediss?|unix", "redis://host:6379"),
        "strategy": one_of("sliding_window", "summary", "token_budget"),
        "max_turns": shapes.count,
        "ttl": shapes.count,
    },
    ["backend", "connection"],
)
_EMBEDDINGS = Fields(
    {
        "provider": one_of("hf", "ollama", "sentence_transformer"),
        "model": shapes.word,
        "endpoint": values.http_url,
        "api_key": shapes.word,
    },
    ["provider"],
)


def _semantic(*required: str, **own: shapes.Shape) -> Fields:
    common: dict[str, shapes.Shape] = {
        "backend": shapes.text,
        "embeddings": _EMBEDDINGS,
        "dimension": shapes.count,
        "similarity_threshold": shapes.number,
        "max_results": shapes.count,
    }
    return Fields({**common, **own}, ["embeddings", *required])


_SEMANTIC = {
    "chromadb": _semantic(path=shapes.word),
    "faiss": _semantic("dimension"),
    "pgvector": _semantic("dimension", "connection", connection=_postgres),
    "qdrant": _semantic("dimension", connection=_connection("https?", "http://host:6333")),
}
_MEMORY = Fields(
    {
        "conversational": _CONVERSATIONAL,
        "semantic": chosen_by("backend", _SEMANTIC),
        "episodic": Fields(
            {"backend": one_of("postgres"), "connection": _postgres}, ["backend", "connection"]
        ),
    }
)

_PATTERN_OF_KEY = {
    "max_handoffs": "swarm",
    "stages": "pipeline",
    "max_repairs": "glyph",
    "narrate": "glyph",
}


def _keys_fit_the_pattern(orchestration: dict[str, Any], path: str) -> Iterator[Problem]:
    for key, pattern in _PATTERN_OF_KEY.items():
        if key in orchestration and orchestration.get("pattern") != pattern:
            yield Problem(f"{path}.{key}", f"is ignored without pattern: {pattern}.")
    if "timeout" in orchestration and "timeout_seconds" in orchestration:
        yield Problem(f"{path}.timeout", "is another name for timeout_seconds: keep one.")


_ORCHESTRATION = Fields(
    {
        "pattern": one_of(
            "react",
            "plan_and_execute",
            "parallel_fan_out",
            "pipeline",
            "supervisor",
            "swarm",
            "glyph",
        ),
        "max_iterations": shapes.count,
        "timeout_seconds": shapes.seconds,
        "timeout": shapes.seconds,
        "max_tool_result_tokens": shapes.count,
        "role_map": mapping_of(shapes.word),
        "max_handoffs": shapes.count,
        "stages": shapes.all_of(
            list_of(shapes.matching(".{1,40}", "a name of 1 to 40 characters")),
            shapes.value_that(lambda stages: 2 <= len(stages) <= 6, "a list of 2 to 6 names"),
        ),
        "max_repairs": shapes.number,
        "narrate": shapes.flag,
    },
    rule=_keys_fit_the_pattern,
)


_SKILL = Fields(
    dict.fromkeys(("id", "name", "description"), shapes.word)
    | dict.fromkeys(("tags", "examples", "inputModes", "outputModes"), _texts),
    ["id", "name", "description"],
)


def _argument(value: Any, path: str) -> Iterator[Problem]:
    yield from values.template(value, path) if isinstance(value, str) else ()


_PREFETCH = Fields(
    {
        "name": shapes.word,
        "tool": shapes.word,
        "arguments": mapping_of(_argument),
        "when": values.expression,
    },
    ["name", "tool"],
)
_WHATSAPP_KEYS = ("access_token", "app_secret", "phone_number_id", "verify_token")
_CHANNEL = Fields(
    {"type": one_of("whatsapp"), "config": Fields(dict.fromkeys(_WHATSAPP_KEYS, shapes.text))},
    ["type"],
)

_SPEC = Fields(
    {
        "identity": Fields(
            dict.fromkeys(("name", "display_name", "description", "avatar"), shapes.text)
        ),
        "model": MODEL,
        "prompts": Fields(
            {
                "system": values.template,
                "context": values.template,
                "templates": mapping_of(values.template),
            }
        ),
        "orchestration": _ORCHESTRATION,
        "tools": list_of(TOOL),
        "memory": _MEMORY,
        "guardrails": GUARDRAILS,
        "permissions": Fields({"allowed_actions": _texts, "denied_actions": _texts}),
        "knowledge": Fields(
            {"pipeline": shapes.word, "top_k": shapes.count, "bundle": shapes.word}
        ),
        "output_schema": values.fields_or_schema,
        "chain": CHAIN,
        "prefetch": list_of(_PREFETCH),
        "program": shapes.word,
        "skills": list_of(_SKILL),
        "channels": list_of(_CHANNEL),
    }
)
_METADATA = Fields(
    {"version": shapes.value_that(lambda value: isinstance(value, str | int | float), "a version")}
    | dict.fromkeys(("name", "namespace", "description"), shapes.text)
    | dict.fromkeys(("labels", "annotations"), shapes.mapping)
)

AGENT = Fields(
    {
        "apiVersion": one_of("astromesh/v1"),
        "kind": shapes.text,
        "metadata": _METADATA,
        "spec": _SPEC,
    }
)
