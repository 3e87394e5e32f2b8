"""From a definition to its manifest."""

import json

import pytest

from astromesh_adk import Agent, ConfigurationError, agent


def order(number: int) -> str:
    return f"order {number}"


def test_a_manifest_names_keys_and_never_holds_them(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-secret")
    manifest = Agent("a", "anthropic/claude", fallback_model="vllm/x").to_manifest()
    models = manifest["spec"]["model"]
    assert "sk-secret" not in json.dumps(manifest)
    assert models["primary"]["api_key_env"] == "ANTHROPIC_API_KEY"
    assert models["fallback"]["api_key"] == "not-needed"  # or the node sends its OpenAI key there


def test_what_cannot_travel_is_not_dropped_silently():
    with_tools = Agent("a", "openai/x", tools=[order, {"type": "builtin", "name": "wikipedia"}])
    with pytest.raises(ConfigurationError, match=r"order.*drop_python_tools"):
        with_tools.to_manifest()
    kept = with_tools.to_manifest(drop_python_tools=True)["spec"]["tools"]
    assert kept == [{"type": "builtin", "name": "wikipedia"}]
    with pytest.raises(ConfigurationError, match="skip the handler of 'a'"):
        agent("a", "openai/x")(lambda ctx: "answered here").to_manifest()
    with pytest.raises(ConfigurationError, match="remember nothing"):
        Agent("a", "openai/x", memory="in_memory").to_manifest()


def test_a_hook_that_a_node_would_skip_is_refused():
    class Checked(Agent):
        def on_before_run(self, ctx):
            raise PermissionError

    Checked("alone", "openai/x").to_manifest()  # its hook fires in the caller's process
    lead = Agent("lead", "openai/x", tools=[Checked("helper").as_tool()])
    with pytest.raises(ConfigurationError, match="on_before_run of the sub-agent 'helper'"):
        lead.to_manifest()
    assert lead.to_manifest(drop_handlers=True)["spec"]["tools"][0]["agent"] == "helper"


@pytest.mark.parametrize(
    "guardrails",
    [
        ["pii_detection"],
        {"inputs": ["pii_detection"]},
        {"input": ["pii"]},
        {"output": ["topic_filter"]},
        {"input": [{"type": "pii_detection", "action": "mask"}]},
    ],
)
def test_a_guardrail_that_a_node_would_skip_is_refused(guardrails):
    with pytest.raises(ConfigurationError, match="guardrail"):
        Agent("a", "openai/x", guardrails=guardrails).to_manifest()


def test_a_models_timeout_and_the_result_limit_reach_the_manifest():
    options = {"model_config": {"timeout": 300}, "max_tool_result_tokens": 500}
    spec = Agent("a", "openai/x", fallback_model="openai/y", **options).to_manifest()["spec"]
    assert spec["model"]["primary"]["timeout"] == 300
    assert spec["model"]["fallback"]["timeout"] == 300
    assert spec["orchestration"]["max_tool_result_tokens"] == 500


def test_what_would_mean_something_else_on_a_node_is_refused():
    class Dynamic(Agent):
        def system_prompt_fn(self, ctx):
            return "Changes with each run."

    (elsewhere := Agent("helper")).bind("https://other.example.com")
    (lead := Agent("a", "openai/x", tools=[elsewhere.as_tool()])).bind("https://node.example.com")
    azure = {"endpoint": "https://a.example.com/openai/deployments/x?api-version=1"}
    for definition, message in [
        (Dynamic("a", "openai/x"), "system_prompt_fn"),
        (lead, "bound to https://other"),
        (Agent("a", "openai/x", model_config=azure), "cannot send the query"),
        (Agent("a", "openai/x", pattern="swarmy"), "Did you mean 'swarm'"),
        (Agent("a", "openai/x", memory={"backend": "redis"}), "conversational"),
    ]:
        with pytest.raises(ConfigurationError, match=message):
            definition.to_manifest()
