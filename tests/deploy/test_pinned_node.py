"""The check knows what the pinned node knows. These fail when a newer node reads more."""

import collections
import copy
import functools
import json
import operator
import re
import subprocess
from pathlib import Path

import pytest

from astromesh_adk import ConfigurationError
from astromesh_adk._guardrails.rules import RULE_TYPES
from astromesh_adk._manifests.catalog import BUILT_IN_TOOLS, INTEGRATIONS
from astromesh_adk._manifests.check import check_manifest
from astromesh_adk.testing import scripted_model
from scripts.node_env import node_python
from tests.support.nodes import AGENTS, CURRENT, GATED

OBJECT = {"type": "object"}
# The test node lacks the extras for these two, so it cannot load them.
MCP = {"type": "mcp", "name": "crm", "connection": "crm", "path": "/mcp"} | {
    "auth": {"scheme": "header", "header": "X-Key"},
    "tools": [{"name": "find", "input_schema": OBJECT, "writes": False}],
}
A2A = {"type": "a2a", "name": "far", "card_url": "https://far.example.com/card"} | {
    "auth": {"bearer_env": "KEY"},
    "policy": {},
}
TOOLS = [
    {"type": "builtin", "name": "datetime_now", "rate_limit": {"max_calls": 1}},
    {"type": "agent", "name": "helper", "agent": "plain"},
    {"type": "client", "name": "show", "parameters": {"page": {"type": "string"}}},
    GATED["tools"][0] | {"actions": ["get", "post"]},
    AGENTS["proposer"]["tools"][0],
]


def manifest(spec, name="a"):
    return {"apiVersion": "astromesh/v1", "kind": "Agent", "metadata": {"name": name}, "spec": spec}


def manifests_with_every_block(endpoint):
    block = {"model": "x", "endpoint": endpoint, "api_key": "k"}
    model = {"primary": block | {"provider": "openai_compat"}, "routing": {}}
    embeddings = {"provider": "hf", "endpoint": endpoint}
    redis = {"url": endpoint.replace("http", "redis").removesuffix("/v1")}  # never connected to
    api = AGENTS["proposer"]["tools"][0]
    specs = {
        "plain": {},
        "everything": {
            "identity": {"description": "All of it"},
            "prompts": {"system": "Hello"},
            "orchestration": {"max_iterations": 2},
            "tools": TOOLS,
            "memory": {
                "conversational": {"backend": "redis", "connection": redis, "strategy": "summary"},
                "semantic": {"backend": "faiss", "dimension": 4, "embeddings": embeddings},
            },
            "guardrails": {
                "input": [
                    {"type": "pii_detection"},
                    {"type": "topic_filter", "blocked_topics": ["x"]},
                    {"type": "max_length"},
                ],
                "output": [
                    {"type": "content_filter", "forbidden_keywords": ["x"]},
                    {"type": "cost_limit", "max_tokens_per_turn": 100},
                ],
            },
            "permissions": {"denied_actions": ["show"]},
            "knowledge": {"pipeline": "docs"},
            "prefetch": [{"name": "a", "tool": "http_get", "when": "false"}],
            "skills": [{"id": "a", "name": "a", "description": "a"}],
            "channels": [{"type": "whatsapp", "config": {}}],
        },
        "query": {"tools": [api | {"auth": {"scheme": "query", "param": "key"}}]},
        "header": {"tools": [api | {"auth": {"scheme": "header", "header": "X-Key"}}]},
        "chained": {"chain": {"on_complete": [{"agent": "plain"}]}},
        "roles": {
            "model": {
                "default": {"candidates": [block, block | {"source": "centinela"}]},
                "roles": {"planner": {"candidates": [{"source": "ollama", "endpoint": endpoint}]}},
            }
        },
        **{
            pattern: {"orchestration": {"pattern": pattern}, "tools": TOOLS}
            for pattern in ("swarm", "pipeline", "supervisor", "glyph")
        },
    }
    return {name: manifest({"model": model} | spec, name) for name, spec in specs.items()}


@pytest.fixture(scope="module")
def loader():
    with scripted_model() as model:
        manifests = manifests_with_every_block(model.url)
        command = [node_python(CURRENT), "-P", Path(__file__).with_name("node_loader.py")]
        done = subprocess.run(command, input=json.dumps(manifests), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout) | {"manifests": manifests}


def problems(content):
    try:
        check_manifest(content)
    except ConfigurationError as error:
        return str(error).splitlines()[1:-1]
    return []


def knows(content, *path):
    content = copy.deepcopy(content)
    functools.reduce(operator.getitem, path[:-1], content).setdefault(path[-1], None)
    return not any(f"{path[-1]} is not a key" in line for line in problems(content))


def test_the_manifests_that_the_loader_is_watched_on_pass(loader):
    assert {name: found for name, m in loader["manifests"].items() if (found := problems(m))} == {}
    assert not knows(loader["manifests"]["plain"], "spec", "promts")


def test_the_check_knows_each_key_that_the_loader_looks_up(loader):
    known = {}
    for name, *path in loader["reads"]:
        place = ".".join(key for key in path if isinstance(key, str))
        known[place] = known.get(place) or knows(loader["manifests"][name], *path)
    assert {"spec.memory.conversational.max_turns", "spec.orchestration.role_map"} < known.keys()
    assert {place for place in known if not known[place]} == {
        "spec.tools.operations.request.headers",  # looked up only to refuse it
        "spec.memory.semantic.connection",  # known for the backends that have one, unlike faiss
    }


def test_the_check_knows_the_keys_that_the_node_declares_for_each_tool(loader):
    examples = {tool["type"]: manifest({"tools": [tool]}) for tool in [*TOOLS, MCP, A2A]}
    unknown = [
        (kind, key)
        for kind, keys in loader["tools"].items()
        for key in keys
        if not knows(examples[kind], "spec", "tools", 0, key)
    ]
    assert sorted(unknown) == [
        (kind, "confirm") for kind in sorted(examples.keys() - {"integration"})
    ]
    parts = [("mcp", "tools", 0), ("mcp", "auth"), ("a2a", "policy"), ("a2a", "auth")]
    for (kind, *part), keys in zip(parts, loader["mcp"] + loader["a2a"], strict=True):
        assert [k for k in keys if not knows(examples[kind], "spec", "tools", 0, *part, k)] == []


def test_each_provider_takes_exactly_the_keys_that_the_node_gives_it(loader):
    every_key = {key for keys in loader["providers"].values() for key in keys}
    for provider, keys in loader["providers"].items():
        content = manifest({"model": {"primary": {"provider": provider}}})
        assert problems(content) == []
        taken = {key for key in every_key if knows(content, "spec", "model", "primary", key)}
        assert taken == set(keys), provider


def test_each_role_that_a_pattern_asks_for_can_have_a_model(loader):
    role = {"candidates": [{"model": "x"}]}
    roles = dict.fromkeys(set(loader["roles"]) - {"default"}, role)
    assert len(roles) >= 5
    assert problems(manifest({"model": {"default": role, "roles": roles}})) == []


def test_the_guardrails_and_the_catalog_are_the_nodes(loader):
    ours = {n: [list(k.sides), list(k.actions), sorted(k.keys)] for n, k in RULE_TYPES.items()}
    assert ours == loader["rules"]
    assert {name: keys.split() for name, keys in BUILT_IN_TOOLS.items()} == loader["built_in"]
    assert {name: keys.split() for name, keys in INTEGRATIONS.items()} == loader["integrations"]


def test_the_nodes_own_manifests_pass_or_hold_a_real_mistake(loader):
    """A mistake is real if the node's log says that it dropped that part, or a chain fails."""
    dropped = {"SIN memoria": "spec.memory", "unsupported type": "spec.tools"}
    dropped["'qualifier' is undefined"] = "spec.chain"
    refusals = collections.Counter()
    for content, log in loader["bundled"]:
        refused = {re.search(r"\w+\.\w+", line)[0] for line in problems(content)}
        assert refused == {part for words, part in dropped.items() if words in log}, content
        refusals.update(refused or ["none"])
    assert refusals == {"none": 5, "spec.memory": 21, "spec.tools": 8, "spec.chain": 1}
