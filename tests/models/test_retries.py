"""A request to a model is made again, or goes to the fallback, until output has begun."""

import time

import pytest

from astromesh_adk import ModelError, RemoteTimeoutError
from tests.models.replies import (
    DONE,
    SSE,
    call,
    delta,
    failing,
    finish,
    replying,
    silent,
    sse,
    streaming,
)
from tests.support.modes import collect
from tests.support.server import in_turn

PASSING_FAULTS = {
    "429": failing(429),
    "500": failing(500),
    "529": failing(529),
    "a reset": lambda peer: peer.reset(),
    "half a body": lambda peer: peer.send(peer.head(200, {"Content-Length": 99}) + b"{"),
    "a stream of thoughts, cut": streaming(delta(reasoning="Hm")),
    "a 502 inside a 200": lambda peer: peer.respond(200, {"error": {"code": 502}}),
    "an overload inside a stream": streaming({"error": {"type": "overloaded_error"}}),
}


@pytest.mark.parametrize("fault", PASSING_FAULTS.values(), ids=PASSING_FAULTS)
async def test_the_request_is_made_again_and_the_tool_is_not(ask, on, fault):
    paid = []

    def pay():
        paid.append(1)

    first = replying(reason="tool_calls", tool_calls=[call("pay")])
    agent, server = on(in_turn(first, fault, fault, replying("Paid")), tools=[pay])
    result = await ask(agent=agent)
    assert result.answer == "Paid"
    assert paid == [1]
    assert server.requests[1].json == server.requests[3].json


@pytest.mark.parametrize("header", [{"Retry-After": "0.15"}, {"retry-after-ms": "150"}])
async def test_the_servers_delay_is_honoured(mode, on, header):
    times = []
    handler = in_turn(failing(503, header), replying("Hi"))
    agent, _ = on(lambda peer: (times.append(time.monotonic()), handler(peer)))
    assert (await mode.run(agent, "hi")).answer == "Hi"
    assert times[1] - times[0] >= 0.15


async def test_a_delay_past_the_deadline_is_left_to_the_caller(ask, on):
    agent, server = on(failing(429, {"Retry-After": 90}))
    with pytest.raises(ModelError) as caught:
        await ask(agent=agent, timeout=30)
    assert caught.value.status == 429
    assert caught.value.retry_after == 90
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("fault", "requests"),
    [(failing(400), 1), (failing(429, code="insufficient_quota"), 1), (failing(500), 4)],
)
async def test_a_lasting_fault_ends_the_run(ask, on, fault, requests):
    agent, server = on(fault)
    with pytest.raises(ModelError):
        await ask(agent=agent)
    assert len(server.requests) == requests


async def test_no_request_is_repeated_once_text_has_gone_out(mode, on):
    agent, server = on(streaming(delta(content="Hal"), {"error": {"code": 503}}))
    with pytest.raises(ModelError):
        await collect(mode.stream(agent, "hi"))
    assert len(server.requests) == 1


async def test_the_fallback_takes_over_at_once_and_for_the_rest_of_the_run(ask, on, model):
    config = {"fallback": {"endpoint": model.url}}
    agent, server = on(failing(503), config, fallback_model="vllm/spare")
    result = await ask("/call missing {}\n/say Fine", agent)
    assert result.answer == "Fine"
    assert result.model == "spare"
    assert len(server.requests) == 1
    with pytest.raises(ModelError, match=r"vllm/x failed.*503.*vllm/spare failed.*400"):
        await ask("/fail 400", agent)


async def test_the_fallback_follows_an_empty_reply_and_both_are_paid_for(ask, on):
    usage = {"completion_tokens": 7, "cost": 0.25}
    handler = in_turn(replying(reason="length", usage=usage), replying("Fine", usage=usage))
    result = await ask(agent=on(handler, fallback_model="vllm/spare")[0])
    assert result.model == "spare"
    assert result.cost == 0.5
    assert result.tokens["output"] == 14


def unless_spare(handler):
    return lambda peer: (replying("Fine") if peer.json["model"] == "spare" else handler)(peer)


@pytest.mark.slow
async def test_a_model_that_hangs_leaves_time_for_the_fallback(ask, on, transport):
    config = {"timeout": 120} if transport == "http" else {}
    agent, _ = on(unless_spare(silent), config, fallback_model="vllm/spare")
    assert (await ask(agent=agent, timeout=3)).answer == "Fine"


async def test_a_models_own_timeout(ask, on):
    config = {"timeout": 0.1, "fallback": {"timeout": 60}}
    agent, _ = on(unless_spare(silent), config, fallback_model="vllm/spare")
    assert (await ask(agent=agent)).answer == "Fine"
    with pytest.raises(ModelError, match=r"sent nothing for 0\.1 s"):
        await ask(agent=on(silent, {"timeout": 0.1})[0])


@pytest.mark.slow
async def test_a_model_that_keeps_talking_is_not_cut_off(mode, on):
    def trickle(peer):
        peer.send(peer.head(200, SSE))
        for event in [delta(reasoning="Hm")] * 8 + [delta(content="a")] * 8:
            peer.send(sse(event))
            time.sleep(0.15)
        peer.send(sse(finish(), DONE))

    agent, _ = on(trickle, {"timeout": 1})
    assert (await collect(mode.stream(agent, "hi")))[-1].result.answer == "a" * 8


async def test_the_runs_deadline_is_a_timeout_with_what_was_spent(ask, on):
    def slow(peer):
        if len(peer.json["messages"]) > 1:
            silent(peer)
        replying(reason="tool_calls", tool_calls=[call("missing")])(peer)

    with pytest.raises(RemoteTimeoutError, match="local run") as caught:
        await ask(agent=on(slow)[0], timeout=0.7)
    assert caught.value.result.tokens == {"input": 100, "output": 20}
    assert caught.value.result.trace["spans"][0]["status"] == "error"
