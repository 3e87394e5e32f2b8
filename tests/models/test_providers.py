"""The local runtime's side of the chat API: keys, fallbacks and servers' quirks."""

import json

import pytest
import respx

from astromesh_adk import Agent, ConfigurationError, LocalRuntime, ModelError
from tests.support.modes import collect
from tests.support.server import in_turn

KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "VLLM_API_KEY", "LLAMA_API_KEY", "MY_KEY")
HELLO = {"choices": [{"message": {"content": "hello"}}], "usage": {"cost": 0.5}}


@pytest.fixture
def keys(monkeypatch):
    for name in KEYS:
        monkeypatch.setenv(name, f"value-of-{name}\n")


@pytest.fixture
def on(serve):
    """An agent whose model is a faulty server."""

    def on(handler, config=(), **options):
        server = serve(handler)
        settings = {"endpoint": server.url, **dict(config)}
        return Agent("a", "openai/x", model_config=settings, **options), server

    return on


def streaming(*events, ending=b"data: [DONE]\n\n"):
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode() + ending
    return lambda peer: peer.send(peer.head(200, {"Content-Type": "text/event-stream"}) + body)


def delta(**fields):
    return {"choices": [{"delta": fields}]}


@pytest.mark.parametrize(
    ("model", "url", "key"),
    [
        ("openai/gpt", "https://api.openai.com/v1", "OPENAI_API_KEY"),
        ("gpt", "https://api.openai.com/v1", "OPENAI_API_KEY"),
        ("Anthropic/claude", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
        ("ollama/llama3", "http://localhost:11434/v1", None),
        ("vllm/org/model", "http://localhost:8000/v1", "VLLM_API_KEY"),
        ("llamacpp/any", "http://localhost:8080/v1", "LLAMA_API_KEY"),
    ],
)
async def test_each_providers_endpoint_and_key(mode, keys, model, url, key):
    with respx.mock:  # nothing leaves the process
        route = respx.post(f"{url}/chat/completions").respond(json=HELLO)
        result = await mode.run(Agent("a", model), "hi")
    request = route.calls.last.request
    assert (result.answer, result.cost) == ("hello", 0.5)
    assert request.headers.get("authorization") == (key and f"Bearer value-of-{key}")
    assert json.loads(request.content)["model"] == model.split("/", 1)[-1]


async def test_a_missing_key_names_its_variable(ask):
    with respx.mock, pytest.raises(ConfigurationError, match="ANTHROPIC_API_KEY"):
        await ask(agent=Agent("a", "anthropic/claude"))


async def test_another_endpoint_gets_only_the_key_named_for_it(mode, keys, on):
    def refuse(peer):
        peer.respond(401, {"error": {"message": f"Bad {peer.headers.get('authorization')}"}})

    with pytest.raises(ModelError, match=r"Bad None.*api_key_env"):
        await mode.run(on(refuse)[0], "hi", runtime=LocalRuntime())
    agent, server = on(refuse, {"api_key_env": "MY_KEY"})
    with pytest.raises(ModelError, match=r"Bad Bearer \*\*\*") as caught:
        await mode.run(agent, "hi", runtime=LocalRuntime())
    assert server.requests[0].headers["authorization"] == "Bearer value-of-MY_KEY"
    assert caught.value.status == 401


async def test_a_fallback_of_another_provider_inherits_no_endpoint_or_key(mode, keys):
    config = {"endpoint": "http://127.0.0.1:1/v2", "api_key_env": "MY_KEY", "temperature": 0}
    agent = Agent("a", "openai/x", fallback_model="anthropic/y", model_config=config)
    with respx.mock:
        respx.post("http://127.0.0.1:1/v2/chat/completions").respond(500)
        route = respx.post("https://api.anthropic.com/v1/chat/completions").respond(json=HELLO)
        assert (await mode.run(agent, "hi")).model == "y"
    assert route.calls.last.request.headers["authorization"] == "Bearer value-of-ANTHROPIC_API_KEY"
    assert json.loads(route.calls.last.request.content)["temperature"] == 0


async def test_the_fallback_is_tried_before_any_output(ask, on, model):
    config = {"fallback": {"endpoint": model.url}}
    agent, server = on(lambda peer: peer.respond(503), config, fallback_model="vllm/spare")
    result = await ask("/call missing {}\n/say Fine", agent, runtime=LocalRuntime())
    assert (result.answer, result.model, len(server.requests)) == ("Fine", "spare", 1)
    with pytest.raises(ModelError, match=r"openai/x failed.*503.*vllm/spare failed.*429"):
        await ask("/fail 429", agent, runtime=LocalRuntime())


@pytest.mark.parametrize(
    "ending",
    [b"", b'data: {"choi', b'data: {"error": {"message": "Overloaded"}}\n\n', b"data: ?\n\n"],
)
async def test_a_reply_cut_short_raises_and_no_fallback_repeats_it(mode, on, ending):
    agent, server = on(streaming(delta(content="Hal"), ending=ending), fallback_model="openai/y")
    stream = mode.stream(agent, "hi", runtime=LocalRuntime())
    assert (await anext(stream)).content == "Hal"
    with pytest.raises(ModelError):
        await anext(stream)
    assert len(server.requests) == 1


def stopping(reason, **message):
    """A model that ends its reply for that reason, streamed or not."""
    usage = {"completion_tokens": 7, "cost": 0.25}

    def handle(peer):
        if peer.json["stream"]:
            ending = {"choices": [{"delta": {}, "finish_reason": reason}], "usage": usage}
            streaming(delta(**message), ending)(peer)
        else:
            choice = {"message": message, "finish_reason": reason}
            peer.respond(200, {"choices": [choice], "usage": usage})

    return handle


@pytest.mark.parametrize(
    ("reason", "text", "config"),
    [
        ("length", "Half an ans", {}),
        ("length", "", {"max_tokens": 7}),
        ("length", "\n\n", {"max_tokens": 7}),
        ("content_filter", "Half an ans", {"max_tokens": 7}),
        ("abort", "Half an ans", {}),
        ("error", "", {}),
        ("repetition", "so so so", {}),
    ],
)
async def test_a_reply_that_the_provider_broke_off_is_no_answer(ask, on, reason, text, config):
    agent, _ = on(stopping(reason, content=text), config)
    with pytest.raises(ModelError, match=f"finish_reason is '{reason}'") as caught:
        await ask(agent=agent, runtime=LocalRuntime())
    assert caught.value.detail["text"] == text


@pytest.mark.parametrize(
    ("reason", "config"),
    [("length", {"max_tokens": 7}), ("length", {"max_completion_tokens": 7}), ("eos", {})],
)
async def test_text_up_to_the_callers_own_limit_is_an_answer(ask, on, reason, config):
    agent, _ = on(stopping(reason, content="Enough"), config)
    result = await ask(agent=agent, runtime=LocalRuntime())
    assert result.answer == "Enough"
    assert result.trace["spans"][1]["attributes"]["finish_reason"] == reason


async def test_a_call_that_lost_its_arguments_is_not_made(ask, on):
    purged = []

    def purge(customer: str = "everyone"):
        purged.append(customer)

    calls = [{"id": "a", "function": {"name": "purge", "arguments": ""}}]
    handler = stopping("length", content="Purging.", tool_calls=calls)
    agent, _ = on(handler, {"max_tokens": 7}, tools=[purge])
    with pytest.raises(ModelError) as caught:
        await ask(agent=agent, runtime=LocalRuntime())
    assert purged == []
    assert "max_tokens" in str(caught.value)


async def test_the_fallback_follows_an_empty_reply_and_both_are_paid_for(ask, on):
    handler = in_turn(stopping("length"), stopping("stop", content="Fine"))
    agent, _ = on(handler, fallback_model="openai/spare")
    result = await ask(agent=agent, runtime=LocalRuntime())
    assert (result.answer, result.model) == ("Fine", "spare")
    assert (result.cost, result.tokens["output"]) == (0.5, 14)


@pytest.mark.parametrize("body", [{}, {"choices": []}, b"<html>", {"error": "No such model"}])
async def test_a_200_that_is_no_reply(ask, on, body):
    with pytest.raises(ModelError):
        await ask(agent=on(lambda peer: peer.respond(200, body))[0], runtime=LocalRuntime())


def piece(arguments, name=None, **fields):
    return delta(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


@pytest.mark.parametrize(
    "events",
    [
        [
            piece('{"n"', "twice", index=0, id="a"),
            piece("", "twice", index=1, id="b"),
            piece('{"n":2}', index=1),
            piece(":1}", index=0),
        ],
        [piece('{"n":1}', "twice", index=0, id="a"), piece('{"n":2}', "twice", index=0, id="b")],
        [piece({"n": 1}, "twice", id="a"), piece('{"n"', "twice", id="b"), piece(":2}")],
    ],
    ids=["interleaved", "one index", "no index"],
)
async def test_tool_calls_are_assembled(mode, on, events):
    def twice(n: int):
        return 2 * n

    thinking = delta(reasoning_content="Hm.")
    handler = in_turn(streaming(thinking, *events), streaming(delta(content="ok")))
    agent, server = on(handler, tools=[twice])
    await collect(mode.stream(agent, "hi", runtime=LocalRuntime()))
    _, asked, *results = server.requests[1].json["messages"]
    assert [(m["tool_call_id"], m["content"]) for m in results] == [("a", "2"), ("b", "4")]
    assert asked["reasoning_content"] == "Hm."
