import heapq
import itertools
import math
import random
import threading
import time
from collections import deque

import pytest

from astromesh_adk import Agent, LocalRuntime, RemoteError, RemoteTimeoutError
from astromesh_adk._batch.limiter import Limiter
from astromesh_adk._http import retries
from tests.batches.gateways import (
    TokenBucket,
    answers,
    by_query,
    call_tool,
    completion,
    numbers,
    queries_of,
    refuse,
)
from tests.support.modes import collect
from tests.support.server import echo, hang, in_turn

ECHO = Agent("echo")


async def test_a_single_run_waits_out_a_429(ask, serve):
    server = serve(in_turn(refuse(429, Retry_After=0.1), refuse(429), echo))
    started = time.monotonic()
    assert (await ask("hi")).answer == "hi"
    assert time.monotonic() - started >= 0.1
    assert len(server.requests) == 3


async def test_a_single_run_raises_a_429_that_would_outlast_its_deadline(ask, serve):
    server = serve(refuse(429, Retry_After=60))
    with pytest.raises(RemoteError, match="429"):
        await ask(timeout=30)
    assert len(server.requests) == 1


async def test_a_single_run_with_no_deadline_gives_up_too(mode, serve, impatient):
    serve(refuse(429))
    with pytest.raises(RemoteError, match="429"):
        await mode.run(ECHO, "hi", timeout=None)


@pytest.mark.slow
@pytest.mark.parametrize("retry_after", [None, 0.1])
async def test_every_item_gets_through_a_gateways_limit_once(mode, serve, retry_after):
    serve(gateway := TokenBucket(100, 50, retry_after=retry_after))
    assert answers(await mode.run_many(ECHO, numbers(120))) == numbers(120)
    assert len(gateway.passed) == 120
    assert gateway.refused < 60  # each item retrying by itself would be refused hundreds of times


async def test_a_local_agents_provider_is_paced_too(mode, serve):
    provider = serve(gateway := TokenBucket(100, 35, completion))
    local = Agent("a", "vllm/x", model_config={"endpoint": provider.url})
    outcomes = await mode.run_many(local, numbers(50), runtime=LocalRuntime())
    assert answers(outcomes) == numbers(50)
    assert gateway.refused < 40


async def test_a_local_run_that_is_refused_midway_repeats_no_tool(mode, serve, path):
    def pay() -> str:
        """Pays."""
        payments.append(1)
        return "paid"

    payments, quota = [], refuse(429, Retry_After=3600)
    provider = serve(in_turn(call_tool("pay"), refuse(429), quota, completion))
    local = Agent("a", "vllm/x", tools=[pay], model_config={"endpoint": provider.url})
    for _ in range(2):
        (error,) = await mode.run_many(
            local, ["q"], runtime=LocalRuntime(), checkpoint=path, rate=100
        )
        assert error.status == 429
    assert (len(payments), len(provider.requests)) == (1, 3)


@pytest.mark.parametrize("status", [503, 529])
async def test_an_overloaded_provider_is_waited_for(mode, serve, monkeypatch, status):
    monkeypatch.setattr(retries, "LONGEST_BACKOFF", 0.01)
    provider = serve(in_turn(completion, *[refuse(status)] * 8, completion))
    local = Agent("a", "vllm/x", model_config={"endpoint": provider.url})
    outcomes = await mode.run_many(local, numbers(3), 1, runtime=LocalRuntime(), rate=200)
    assert answers(outcomes) == numbers(3)


async def test_a_provider_that_stays_down_stops_the_batch(mode, serve, impatient):
    local = Agent("a", "vllm/x", model_config={"endpoint": serve(refuse(503)).url})
    outcomes = await mode.run_many(local, numbers(200), runtime=LocalRuntime(), rate=200)
    assert sum("Not sent" in str(error) for error in outcomes) > 150


async def test_a_known_rate_is_never_passed(mode, serve):
    serve(gateway := TokenBucket(1000, 1000))
    started = time.monotonic()
    await mode.run_many(ECHO, numbers(20), rate=50)
    assert all(at - started >= count / 50 for count, at in enumerate(gateway.passed))


@pytest.mark.slow
async def test_retry_after_holds_back_the_whole_batch(mode, serve):
    arrivals = {}

    def note(peer):
        arrivals[peer.json["query"]] = time.monotonic()
        time.sleep(0.2 * (len(arrivals) == 1))  # until the client has read the refusal
        echo(peer)

    started = time.monotonic()
    serve(in_turn(refuse(429, Retry_After=0.6), note))
    await mode.run_many(ECHO, numbers(3), 2, rate=100)
    assert arrivals["2"] - started >= 0.6


@pytest.mark.slow
@pytest.mark.parametrize("is_local", [False, True])
async def test_waiting_for_a_turn_does_not_use_up_the_timeout(mode, serve, is_local):
    server = serve(in_turn(refuse(429, Retry_After=1.2), completion if is_local else echo))
    agent = Agent("a", "vllm/x", model_config={"endpoint": server.url})
    runtime = LocalRuntime() if is_local else None
    assert answers(await mode.run_many(agent, ["a"], timeout=1, runtime=runtime)) == ["a"]


async def test_the_timeout_still_ends_an_item_that_has_waited(mode, serve):
    serve(in_turn(refuse(429, Retry_After=0.1), hang))
    (outcome,) = await mode.run_many(ECHO, ["a"], timeout=0.3, rate=100)
    assert isinstance(outcome, RemoteTimeoutError)


@pytest.mark.parametrize("headers", [{}, {"Retry_After": 0.05}, {"Retry_After": 86400}])
async def test_a_429_that_never_lifts_stops_the_batch(mode, serve, impatient, headers):
    server = serve(refuse(429, "Quota used up", **headers))
    outcomes = await mode.run_many(ECHO, numbers(500), rate=200)
    assert all(error.status == 429 and "Quota used up" in str(error) for error in outcomes)
    assert "Not sent" in str(outcomes[-1])
    assert len(server.requests) < 100


@pytest.mark.slow
async def test_an_old_failure_does_not_shorten_the_wait_for_a_new_one(mode, serve, impatient):
    async def slow_input():
        yield "early"
        await mode.sleep(0.6)
        yield "late"

    serve(in_turn(refuse(502), refuse(429), echo))
    outcomes = dict(await collect(mode.iter_many(ECHO, mode.source(slow_input()), rate=100)))
    assert answers([outcomes[1]]) == ["late"]


async def test_an_item_that_is_always_refused_fails_alone(mode, serve, impatient):
    serve(by_query(huge=refuse(429, "Request too large")))
    huge, *others = await mode.run_many(ECHO, ["huge", *numbers(10)], 1, rate=200)
    assert huge.status == 429
    assert answers(others) == numbers(10)


@pytest.mark.slow
async def test_a_limit_on_runs_at_once_is_waited_for_however_long_they_take(mode, serve, impatient):
    slot = threading.Lock()

    def one_at_a_time(peer):
        if not slot.acquire(blocking=False):
            return refuse(429)(peer)
        time.sleep(0.8 * (len(server.requests) < 4))
        slot.release()
        return echo(peer)

    server = serve(one_at_a_time)
    assert answers(await mode.run_many(ECHO, numbers(2), rate=100)) == numbers(2)
    assert len(queries_of(server)) > 3


def test_a_long_pause_does_not_raise_the_rate():
    limiter = Limiter(10, 0)
    limiter.slow_down(limiter.period, 2, None, 0)
    before = limiter.period.rate_at(0.1)
    limiter.pause(60, 0.1)
    assert limiter.period.rate_at(60.1) == pytest.approx(before)


def bucket(rate, burst):
    tokens, filled = burst, 0

    def wait_at(now):
        nonlocal tokens, filled
        tokens, filled = min(burst, tokens + (now - filled) * rate), now
        if tokens < 1:
            return (1 - tokens) / rate
        tokens -= 1
        return 0

    return wait_at


def window(rate, seconds, is_sliding):
    expiries = deque()

    def wait_at(now):
        while expiries and expiries[0] <= now:
            expiries.popleft()
        if len(expiries) >= rate * seconds:
            return expiries[0] - now
        expiries.append(now + seconds if is_sliding else (now // seconds + 1) * seconds)
        return 0

    return wait_at


@pytest.mark.parametrize("says_when", [False, True], ids=["bare", "retry-after"])
@pytest.mark.parametrize(
    ("rate", "limit"),
    [
        (20, lambda: bucket(20, 5)),
        (20, lambda: bucket(20, 20)),
        (20, lambda: window(20, 1, False)),
        (20, lambda: window(20, 1, True)),
        (2, lambda: bucket(2, 10)),
        (5, lambda: window(5, 60, True)),
    ],
    ids=["small bucket", "bucket", "fixed window", "sliding window", "slow", "by the minute"],
)
def test_the_limiter_finds_each_kind_of_limit_in_simulated_time(rate, limit, says_when):
    limiter, wait_at, chance = Limiter(None, 0), limit(), random.Random(0)
    refused, order = 0, itertools.count()

    def worker(items, now=0):
        nonlocal refused
        for _ in items:
            while True:
                ticket = limiter.take_ticket(now)
                while wait := limiter.wait_for(ticket, now):
                    now = yield min(wait, 0.1) + 0.001
                sent = limiter.period, limiter.period.sent
                now = yield chance.uniform(0.002, 0.003)
                if not (wait := wait_at(now)):
                    break
                now = yield 0.002
                refused += 1
                limiter.slow_down(*sent, math.ceil(wait) if says_when else None, now)
            now = yield chance.uniform(0.02, 0.08)

    items = iter(range(2000))
    workers = [worker(items) for _ in range(8)]
    due = sorted((next(each), next(order), each) for each in workers)
    while due:
        now, _, each = heapq.heappop(due)
        try:
            heapq.heappush(due, (now + each.send(now), next(order), each))
        except StopIteration:
            continue
    assert 2000 / now >= 0.85 * rate
    assert refused < 0.1 * (2000 + refused)
