"""Each provider's endpoint, key and dialect. A manifest shows those that no test may call."""

from typing import TypedDict

import pytest

from astromesh_adk import Agent, ConfigurationError, ModelError
from tests.models.replies import DONE, USAGE, call, calling, delta, finish, replying, streaming
from tests.support.modes import collect
from tests.support.server import in_turn

USUAL = {
    "openai": ("https://api.openai.com/v1", "OPENAI_API_KEY"),
    "anthropic": ("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
    "deepseek": ("https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
    "gemini": ("https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"),
    "groq": ("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "hf": ("https://router.huggingface.co/v1", "HF_TOKEN"),
    "mistral": ("https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
    "openrouter": ("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "ollama": ("http://localhost:11434/v1", None),
    "vllm": ("http://localhost:8000/v1", None),
    "llamacpp": ("http://localhost:8080/v1", None),
}


class Rating(TypedDict):
    stars: int


def blocks(model, config=None, **options):
    return Agent("a", model, model_config=config, **options).to_manifest()["spec"]["model"]


@pytest.mark.parametrize("provider", USUAL)
def test_each_providers_usual_endpoint_and_key(provider):
    block = blocks(f"{provider.title()}/org/name")["primary"]
    assert block["model"] == "org/name"
    assert (block["endpoint"], block.get("api_key_env")) == USUAL[provider]


@pytest.mark.parametrize(
    ("name", "provider"),
    [
        ("gpt-4o", "openai"),
        ("o3-mini", "openai"),
        ("ft:gpt-4o:acme::1", "openai"),
        ("claude-haiku-4-5", "anthropic"),
        (" Claude-Opus-4\n", "anthropic"),
        ("gemini-2.5-flash", "gemini"),
        ("codestral-latest", "mistral"),
        ("deepseek-chat", "deepseek"),
    ],
)
def test_a_bare_name_goes_to_its_maker(name, provider):
    assert blocks(name)["primary"]["endpoint"] == USUAL[provider][0]


def test_a_bare_name_stays_on_the_endpoint_that_is_given():
    config = {"endpoint": "https://gateway.test/v1"}
    model = blocks("claude-opus-4", config, fallback_model="gemini-2.5-flash")
    assert model["primary"]["endpoint"] == model["fallback"]["endpoint"] == config["endpoint"]


@pytest.mark.parametrize(
    ("model", "config", "cause"),
    [
        ("llama3", {}, "provider/model"),
        ("acme/x", {}, "provider/model"),
        ("openai/", {}, "provider/model"),
        ("openai/x", {"endpoint": ""}, "endpoint'] is empty"),
        ("openai/x", {"endpoint": None}, "endpoint'] is empty"),
        ("openai/x", {"endpoint": " \n"}, "needs a scheme"),
        ("openai/x", {"endpoint": ["http://a.test"]}, "must be text"),
        ("openai/x", {"endpoint": "http://a.test/v1?key=SECRET"}, "cannot have a query"),
        ("openai/x", {"timeout": "30"}, "timeout"),
        ("openai/x", {"prices": {"input": -1}}, "prices"),
        ("openai/x", {"extra_body": "x"}, "extra_body"),
        ("azure/x", {}, "AZURE_OPENAI_ENDPOINT"),
    ],
)
def test_a_model_that_leads_nowhere_certain_is_refused(model, config, cause, monkeypatch):
    monkeypatch.delenv("AZURE_OPENAI_ENDPOINT", raising=False)
    with pytest.raises(ConfigurationError, match=cause) as caught:
        blocks(model, config)
    assert "SECRET" not in str(caught.value)


def test_a_fallback_of_another_provider_inherits_no_endpoint_or_key():
    config = {"endpoint": "https://a.test/v2", "api_key_env": "MY_KEY", "seed": 1, "timeout": 9}
    fallback = blocks("openai/x", config, fallback_model="mistral/y")["fallback"]
    assert (fallback["endpoint"], fallback["api_key_env"]) == USUAL["mistral"]
    assert fallback["parameters"] == {"random_seed": 1}
    assert fallback["timeout"] == 9


def test_a_providers_host_gets_its_dialect_under_any_name():
    config = {"endpoint": USUAL["mistral"][0], "seed": 1}
    block = blocks("openai/x", config)["primary"]
    assert block["parameters"] == {"random_seed": 1}
    assert "api_key_env" not in block


async def test_a_missing_key_names_its_variable(ask, on):
    agent, server = on(replying("Hi"), model="azure/x")
    with pytest.raises(ConfigurationError, match="AZURE_OPENAI_API_KEY"):
        await ask(agent=agent)
    assert server.requests == []


async def test_another_endpoint_gets_only_the_key_named_for_it(mode, on, monkeypatch):
    def refuse(peer):
        peer.respond(401, {"error": {"message": f"Bad {peer.headers.get('authorization')}"}})

    monkeypatch.setenv("OPENAI_API_KEY", "the-usual-key")
    monkeypatch.setenv("MY_KEY", "the-named-key\n")
    with pytest.raises(ModelError, match=r"Bad None.*api_key_env"):
        await mode.run(on(refuse, model="openai/x")[0], "hi")
    agent, server = on(refuse, {"api_key_env": "MY_KEY"}, "openai/x")
    with pytest.raises(ModelError, match=r"Bad Bearer \*\*\*") as caught:
        await mode.run(agent, "hi")
    assert server.requests[0].headers["authorization"] == "Bearer the-named-key"
    assert caught.value.status == 401


@pytest.mark.parametrize(
    ("given", "target"),
    [
        ("/", "/openai/v1/chat/completions"),
        ("/openai/v1/", "/openai/v1/chat/completions"),
        ("?api-version=1-a", "/openai/deployments/my%20bot/chat/completions?api-version=1-a"),
        (
            "/openai/deployments/b?api-version=2",
            "/openai/deployments/b/chat/completions?api-version=2",
        ),
        ("/d/chat/completions?api-version=2\n", "/d/chat/completions?api-version=2"),
    ],
)
async def test_each_form_of_an_azure_url(mode, on, monkeypatch, given, target):
    _, server = on(replying("Hi"))
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url + given)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "the-key")
    assert (await mode.run(Agent("a", "azure/my bot"), "hi")).answer == "Hi"
    assert server.requests[0].target == target
    assert server.requests[0].headers["api-key"] == "the-key"
    assert "authorization" not in server.requests[0].headers


async def test_a_versioned_url_is_azures_under_any_name(ask, on, monkeypatch):
    monkeypatch.setenv("MY_KEY", "the-key")
    _, server = on(replying("Hi"))
    config = {"endpoint": f"{server.url}/d?api-version=2", "api_key_env": "MY_KEY"}
    agent = Agent("a", "openai/gpt-4o", model_config=config)
    await ask(agent=agent)
    assert server.requests[0].target == "/d/chat/completions?api-version=2"
    assert server.requests[0].headers["api-key"] == "the-key"
    with pytest.raises(ConfigurationError, match="cannot send the query"):
        agent.to_manifest()


@pytest.mark.parametrize(
    ("model", "limit", "seed", "response_format", "asks_for_usage"),
    [
        ("openai/gpt-4o", "max_tokens", "seed", "json_schema", True),
        ("openai/gpt-5-mini", "max_completion_tokens", "seed", "json_schema", True),
        ("openai/o3", "max_completion_tokens", "seed", "json_schema", True),
        ("openai/gpt-oss-20b", "max_tokens", "seed", "json_schema", True),
        ("azure/prod", "max_completion_tokens", "seed", "json_schema", True),
        ("azure/Mistral-Large-3", "max_tokens", "seed", "json_schema", True),
        ("anthropic/x", "max_tokens", "seed", None, True),
        ("deepseek/x", "max_tokens", "seed", "json_object", True),
        ("gemini/x", "max_tokens", "seed", "json_schema", True),
        ("groq/x", "max_tokens", "seed", "json_object", False),
        ("hf/org/x", "max_tokens", "seed", None, True),
        ("mistral/x", "max_tokens", "random_seed", "json_schema", False),
        ("openrouter/org/x", "max_tokens", "seed", "json_schema", True),
        ("ollama/x", "max_tokens", "seed", "json_schema", True),
        ("vllm/x", "max_tokens", "seed", "json_schema", True),
        ("llamacpp/x", "max_tokens", "seed", "json_schema", True),
    ],
)
async def test_each_providers_request(
    mode, on, monkeypatch, model, limit, seed, response_format, asks_for_usage
):
    monkeypatch.setenv("MY_KEY", "the-key")
    config = {"max_tokens": 50, "seed": 7, "api_key_env": "MY_KEY"}
    agent, server = on(replying('{"stars": 4}'), config, model, output_type=Rating)
    assert (await collect(mode.stream(agent, "hi")))[-1].result.output == {"stars": 4}
    body = server.requests[0].json
    assert "stars" in body.pop("messages")[0]["content"]
    assert body.pop("response_format", {}).get("type") == response_format
    assert bool(body.pop("stream_options", None)) == asks_for_usage
    assert body == {"model": model.partition("/")[2], "stream": True, limit: 50, seed: 7}


@pytest.mark.parametrize("provider", ["deepseek", "hf", "mistral", "ollama"])
def test_a_limit_goes_by_its_old_name_where_the_new_one_is_unknown(provider):
    block = blocks(f"{provider}/x", {"max_completion_tokens": 50})["primary"]
    assert block["parameters"] == {"max_tokens": 50}


SIGNED = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
THINKING = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
DETAILS = [
    {"type": "reasoning.text", "text": "Hm.", "signature": "c2ln", "index": 0},
    {"type": "reasoning.encrypted", "data": "AAAA", "index": 0},
]
STATES = {
    "deepseek": {"reasoning_content": "Hm."},
    "deepseek with no thoughts": {"reasoning_content": ""},
    "gemini": SIGNED,
    "groq": {"reasoning": "Hm."},
    "mistral": {"content": [THINKING, {"type": "text", "text": "Well."}]},
    "openrouter": {"reasoning": "Hm.", "reasoning_details": DETAILS},
    "one that is yet to come": {"memo": {"blob": [1, 2]}},
}


def now():
    return "noon"


@pytest.mark.parametrize("state", STATES.values(), ids=STATES)
async def test_a_providers_state_goes_back_as_it_came(ask, on, state):
    refused = {"annotations": [{"type": "x"}], "channel": "analysis", "audio": None}
    agent, server = on(calling(call("now", **SIGNED), **state, **refused), tools=[now])
    await ask(agent=agent)
    calls = [call("now", type="function", **SIGNED)]
    expected = {"role": "assistant", "content": None, "tool_calls": calls, **state}
    assert server.requests[1].json["messages"][1] == expected


@pytest.mark.parametrize("state", STATES.values(), ids=STATES)
async def test_a_providers_state_goes_back_from_memory_too(ask, on, state):
    reply = {"content": "Well."} | state
    agent, server = on(replying(**reply), memory="in_memory")
    first = await ask(agent=agent)
    await ask(agent=agent, session_id=first.session_id)
    assert first.answer == "Well."
    assert server.requests[1].json["messages"][1] == {"role": "assistant", **reply}


@pytest.mark.parametrize(
    ("fallback", "message_fields", "call_fields"),
    [
        ("mistral/y", set(), set()),
        ("deepseek/y", {"reasoning_content"}, set()),
        ("gemini/y", set(), {"extra_content"}),
    ],
)
async def test_a_fallback_gets_none_of_the_first_models_state(
    ask, on, fallback, message_fields, call_fields
):
    _, spare = on(replying("Fine"))
    first = replying(reason="tool_calls", tool_calls=[call("now", **SIGNED)], reasoning="Hm.")
    agent, _ = on(
        in_turn(first, lambda peer: peer.respond(500)),
        {"fallback": {"endpoint": spare.url}},
        fallback_model=fallback,
        tools=[now],
    )
    assert (await ask(agent=agent)).answer == "Fine"
    _, asked, told = spare.requests[0].json["messages"]
    assert asked.keys() - {"role", "content", "tool_calls"} == message_fields
    assert asked["tool_calls"][0].keys() - {"id", "type", "function"} == call_fields
    assert "c2ln" not in str(asked)
    assert told["tool_call_id"] == asked["tool_calls"][0]["id"]
    assert told["tool_call_id"].isalnum()
    assert len(told["tool_call_id"]) == 9


async def test_groq_puts_a_streams_usage_and_errors_in_its_own_field(mode, on):
    agent, _ = on(streaming(delta(content="Hi"), finish(x_groq={"usage": USAGE}), DONE))
    assert (await collect(mode.stream(agent, "hi")))[-1].result.tokens["output"] == 20
    agent, _ = on(streaming(delta(content="Hi"), finish(x_groq={"error": "over_capacity"}), DONE))
    with pytest.raises(ModelError, match="over_capacity"):
        await collect(mode.stream(agent, "hi"))


async def test_attachments_reach_the_model(ask, model):
    agent = Agent("a", "vllm/x", model_config={"endpoint": model.url})
    result = await ask("What is it?", agent, attachments=[b"GIF89a"])
    assert result.answer == "You said: What is it?\n[image_url]"
    image = model.requests[0]["messages"][0]["content"][1]
    assert image["image_url"]["url"] == "data:image/gif;base64,R0lGODlh"
