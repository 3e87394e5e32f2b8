"""A paid call never costs 0: it has its price, or None."""

import subprocess
import sys

import genai_prices
import pytest

from astromesh_adk import Agent, ModelError, RunResult
from tests.models.replies import USAGE, call, calling, delta, replying, streaming
from tests.support.modes import collect


def listed(model, provider=None, tokens_in=100, tokens_out=20, cached=0):
    usage = genai_prices.Usage(
        input_tokens=tokens_in, output_tokens=tokens_out, cache_read_tokens=cached
    )
    price = float(genai_prices.calc_price(usage, model, provider_id=provider).total_price)
    assert price > 0
    return pytest.approx(price)


PRICES = {"prices": {"input": 1000, "output": 10_000}}


@pytest.mark.parametrize(
    ("model", "config", "usage", "cost"),
    [
        ("openai/gpt-4o", {}, USAGE, pytest.approx(0.00045)),
        ("gemini/gemini-2.5-flash", {}, USAGE, listed("gemini-2.5-flash", "google")),
        ("groq/llama-3.3-70b-versatile", {}, USAGE, listed("llama-3.3-70b-versatile", "groq")),
        (
            "openai/gpt-4o",
            {},
            USAGE | {"prompt_tokens_details": {"cached_tokens": 80}},
            listed("gpt-4o", cached=80),
        ),
        ("openai/gpt-4o", PRICES, USAGE, pytest.approx(0.3)),
        ("openai/gpt-4o", PRICES, USAGE | {"cost": 0.5}, 0.5),
        ("openai/gpt-4o", PRICES, USAGE | {"cost": 0}, pytest.approx(0.3)),
        ("openai/x", {}, USAGE | {"cost": {"total_cost": 0.5}}, 0.5),
        ("openrouter/x:free", {}, USAGE | {"cost": 0}, 0),
        (
            "openrouter/x",
            {},
            USAGE | {"cost": 0, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}},
            2,
        ),
        ("vllm/x", PRICES, {"prompt_tokens": 100.0, "completion_tokens": -1}, pytest.approx(0.1)),
        ("openai/unheard-of", {}, USAGE | {"cost": -1}, None),
        ("openai/unheard-of", {}, USAGE, None),
        ("openai/gpt-4o", PRICES, None, None),
        ("openai/unheard-of", {"prices": {"input": 0, "output": 0}}, None, 0),
        ("vllm/gpt-4o", {}, USAGE, 0),
        ("ollama/x", {}, None, 0),
        ("vllm/x", PRICES, USAGE, pytest.approx(0.3)),
    ],
)
async def test_the_cost_of_a_local_run(ask, on, model, config, usage, cost):
    result = await ask(agent=on(replying("Hi", usage=usage), config, model)[0])
    assert result.cost == cost
    assert result.by_model[0]["cost"] == cost


@pytest.mark.parametrize(
    ("extra", "tokens_out"),
    [
        ({"total_tokens": 620}, 520),
        ({"completion_tokens_details": {"reasoning_tokens": 500}}, 520),
        ({"completion_tokens_details": {"reasoning_tokens": 5}, "total_tokens": 125}, 25),
        ({"completion_tokens_details": {"reasoning_tokens": 5}, "total_tokens": 120}, 20),
    ],
)
async def test_reasoning_tokens_count_once(mode, on, extra, tokens_out):
    result = await mode.run(on(replying("Hi", usage=USAGE | extra))[0], "hi")
    assert result.tokens == {"input": 100, "output": tokens_out}


async def test_one_unknown_cost_makes_the_sum_unknown(ask, on):
    helper, _ = on(replying("Hi"), model="openai/unheard-of")
    lead, _ = on(calling(call("a", '{"query": "hi"}')), PRICES, tools=[helper.as_tool()])
    result = await ask(agent=lead)
    assert result.cost is None
    assert [entry["cost"] for entry in result.by_model] == [pytest.approx(0.6), None]
    assert result.tokens == {"input": 300, "output": 60}
    assert "cost=None" in repr(result)
    assert RunResult.from_dict(result.to_dict()).cost is None


async def test_a_stream_that_broke_before_its_count_was_not_free(mode, on):
    agent, _ = on(streaming(delta(content="Hal")), model="openai/gpt-4o")
    with pytest.raises(ModelError) as caught:
        await collect(mode.stream(agent, "hi"))
    assert caught.value.result.cost is None


@pytest.mark.parametrize(
    ("model", "config", "cost", "cost_of_a_handle"),
    [
        ("anthropic/claude-haiku-4-5", {}, listed("claude-haiku-4-5"), listed("claude-haiku-4-5")),
        ("groq/gemma2-9b-it", {}, listed("gemma2-9b-it", "groq"), None),
        ("groq/unheard-of", {}, None, None),
        ("groq/unheard-of", PRICES, pytest.approx(0.3), None),
        ("vllm/deepseek-chat", {}, 0, listed("deepseek-chat")),
    ],
)
async def test_a_model_that_the_node_reports_at_0(
    mode, ask, node, model, config, cost, cost_of_a_handle
):
    agent = Agent("priced", model, model_config={"endpoint": node.model.url, **config})
    await mode.deploy(agent)
    try:
        result = await ask(agent=agent)
        assert result.cost == result.by_model[0]["cost"] == cost
        for span in result.trace["spans"] if result.trace else ():
            assert span["name"] != "llm.complete" or span["attributes"]["cost"] == cost
        assert (await ask(agent=Agent("priced"))).cost == cost_of_a_handle
    finally:
        await mode.client(node.url).agents.delete(agent.name)


async def test_many_small_calls_on_a_node_are_not_priced_as_one_long_one(mode, serve):
    entry = {"model": "gemini-2.5-pro", "calls": 10, "tokens_in": 10**6, "tokens_out": 1000}
    serve(lambda peer: peer.answer("Hi", usage={"by_model": [entry]}))
    result = await mode.run(Agent("a"), "hi")
    assert result.cost / 10 == listed("gemini-2.5-pro", tokens_in=10**5, tokens_out=100)


def test_the_extra_is_optional_and_loaded_on_first_need(model):
    program = f"""
import sys
from astromesh_adk import Agent

def cost(model):
    return Agent("a", model, model_config={{"endpoint": {model.url!r}}}).run_sync("hi").cost

assert cost("vllm/gpt-4o") == 0
assert "genai_prices" not in sys.modules
sys.modules["genai_prices"] = None
assert cost("openai/gpt-4o") is None
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.slow
@pytest.mark.parametrize("where", ["locally", "on a node"])
def test_the_price_list_is_not_loaded_on_the_event_loop(model, serve, where):
    entry = {"model": "gpt-5", "calls": 1, "tokens_in": 100, "tokens_out": 20}
    server = serve(lambda peer: peer.answer("Hi", usage={"by_model": [entry]}))
    program = f"""
import asyncio, sys, threading
from astromesh_adk import Agent

def watch(event, args):
    if event == "import" and args[0].startswith("genai_prices"):
        threads.add(threading.current_thread())

threads = set()
sys.addaudithook(watch)
agent = Agent("a", "openai/gpt-5", model_config={{"endpoint": {model.url!r}}})
agent.bind({server.url if where == "on a node" else None!r})
assert asyncio.run(agent.run("hi")).cost > 0
assert threads and threading.main_thread() not in threads
"""
    subprocess.run([sys.executable, "-c", program], check=True)
