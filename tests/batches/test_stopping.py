"""One item never sinks the rest, and a batch stops only when every item would fail."""

import sys
import threading
import time

import pytest

from astromesh_adk import (
    ADKError,
    Agent,
    AgentNotFoundError,
    AgentTeam,
    LocalRuntime,
    RemoteError,
    RemoteUnavailableError,
    agent,
    connect,
)
from astromesh_adk._batch import pacing
from astromesh_adk._http import retries
from tests.batches.gateways import (
    TokenBucket,
    answers,
    by_query,
    call_tool,
    numbers,
    queries_of,
    refuse,
    say,
)
from tests.support.hosting import deployed
from tests.support.nodes import AGENTS, CLOCK, start_node
from tests.support.server import Server, dead_url, echo, in_turn, reserved_port

ECHO = Agent("echo")
MODES = ("async", "blocking")
LOCKED = {"error": "model_no_eligible_provider"}


@pytest.mark.parametrize(
    ("code", "detail", "kind", "most"),
    [
        (404, "Agent 'echo' not found", AgentNotFoundError, 6),
        (404, "Not Found", AgentNotFoundError, 6),
        (401, "Bad key", RemoteError, 6),
        (403, "Forbidden", RemoteError, 53),
    ],
)
async def test_sending_stops_when_every_item_would_fail(mode, serve, code, detail, kind, most):
    server = serve(refuse(code, detail))
    outcomes = await mode.run_many(ECHO, ["q"] * 500, 4)
    assert [(type(error), error.status) for error in outcomes] == [(kind, code)] * 500
    assert "Not sent" in str(outcomes[-1])
    assert len(server.requests) <= most


async def test_a_team_with_a_missing_member_stops_paying_for_the_others(mode, node):
    team = AgentTeam("pair", "pipeline", [ECHO, Agent("nobody")])
    outcomes = await mode.run_many(team, numbers(50), 1)
    assert ["Not sent" in str(error) for error in outcomes] == [False] * 3 + [True] * 47


@pytest.mark.parametrize("is_local", [False, True])
async def test_sending_stops_when_the_server_is_unreachable(mode, impatient, is_local):
    url = dead_url()
    connect(url)
    agent = Agent("a", "vllm/x", model_config={"endpoint": url})
    outcomes = await mode.run_many(agent, ["q"] * 500, runtime=LocalRuntime() if is_local else None)
    assert sum("Not sent" in str(error) for error in outcomes) >= 482
    assert is_local or {type(error) for error in outcomes} == {RemoteUnavailableError}


@pytest.mark.parametrize(
    ("code", "detail"),
    [(403, "Blocked"), (401, "Not for this one"), (404, "invalid literal for int()"), (500, "")],
)
@pytest.mark.parametrize("place", [0, 30])
async def test_one_items_failure_is_its_own(mode, serve, code, detail, place):
    serve(by_query(**{str(place): refuse(code, detail)}))
    outcomes = answers(await mode.run_many(ECHO, numbers(60), 4))
    assert outcomes.pop(place).status == code
    assert outcomes == [query for query in numbers(60) if query != str(place)]


async def test_a_long_run_of_forbidden_content_stops_nothing(mode, serve):
    serve(by_query(bad=refuse(403)))
    assert (await mode.run_many(ECHO, ["first", *["bad"] * 60, "last"], 1))[-1].answer == "last"


async def test_quick_failures_do_not_outvote_a_slow_answer(mode, serve):
    def slow(peer):
        time.sleep(0.3)
        echo(peer)

    serve(by_query(slow=slow, bad=refuse(401)))
    outcomes = await mode.run_many(ECHO, ["slow", "bad", "bad", "bad", "last"], 2)
    assert answers(outcomes)[-1] == "last"


async def test_a_key_that_expires_midway_is_renewed(mode, serve):
    def gateway(peer):
        is_current = peer.headers["x-api-key"] == current()
        (echo if is_current else refuse(401))(peer)

    def current():
        return "the-first-key" if len(server.requests) < 26 else "the-second-key"

    server = serve(gateway)
    connect(server.url, current)
    assert answers(await mode.run_many(ECHO, numbers(200))) == numbers(200)
    assert len(server.requests) > 200


async def test_a_restart_of_the_node_is_waited_out(mode, monkeypatch):
    monkeypatch.setattr(retries, "LONGEST_BACKOFF", 0.02)  # so that the usual retries are soon over
    port = reserved_port()
    connect(f"http://127.0.0.1:{port}")
    outcomes = mode.iter_many(ECHO, numbers(5), 1)
    with Server(lambda peer: peer.answer(peer.accept(), {"Connection": "close"}), port=port):
        await anext(outcomes)
    restarted = []
    restart = threading.Timer(0.4, lambda: restarted.append(Server(port=port)))
    restart.start()
    rest = [outcome async for _, outcome in outcomes]
    restart.join()
    with restarted[0]:
        assert answers(rest) == numbers(5)[1:]


async def test_a_gateway_with_no_node_does_not_burn_through_the_input(mode, serve, impatient):
    server = serve(refuse(502, "Bad Gateway"))
    outcomes = await mode.run_many(ECHO, numbers(500), 4)
    assert "Not sent" in str(outcomes[-1])
    assert len(set(queries_of(server))) == len(server.requests) < 100


@pytest.mark.parametrize("is_async", [False, True])
async def test_an_exit_in_a_tool_costs_at_most_its_item(mode, model, is_async):
    def parse(text: str) -> str:
        """Parses it."""
        return sys.exit(2) if text == "bad" else text

    async def parse_later(text: str) -> str:
        """Parses it."""
        return parse(text)

    tool = parse_later if is_async else parse
    local = Agent("a", "vllm/x", tools=[tool], model_config={"endpoint": model.url})
    calls = [f'/call {tool.__name__} {{"text": "{text}"}}' for text in ("one", "bad", "two")]
    one, _, two = await mode.run_many(local, calls, 1)
    assert answers([one, two]) == ["The tool said: one", "The tool said: two"]


async def test_an_exit_in_a_handler_is_that_items_error(mode):
    quitter = agent("a")(lambda ctx: sys.exit(2) if ctx.query == "bad" else "fine")
    bad, good = await mode.run_many(quitter, ["bad", "good"], 1)
    assert type(bad) is ADKError
    assert bad.__cause__.code == 2
    assert good.answer == "fine"


@pytest.fixture
def short_lock(monkeypatch):
    monkeypatch.setattr(pacing, "LOCK_SECONDS", 0.5)


@pytest.fixture(scope="module")
def quick_node(tmp_path_factory):
    """The real node, with a lock of two seconds in place of a minute."""
    folder = tmp_path_factory.mktemp("startup")
    (folder / "sitecustomize.py").write_text(
        "from astromesh.core.model_router import ModelRouter\n"
        "ModelRouter.CIRCUIT_BREAKER_COOLDOWN_S = 2\n"
    )
    clock = {"tools": [{"type": "builtin", "name": "datetime_now"}]}
    agents = {f"{name}_{mode}": clock for name in "abc" for mode in MODES}
    agents |= {f"chained_{mode}": AGENTS["chained"] for mode in MODES} | {"echo": {}}
    agents |= {f"down_{mode}": AGENTS["broken_head"] for mode in MODES}
    with start_node(agents, PYTHONPATH=str(folder)) as node:
        yield node


@pytest.mark.slow
async def test_the_nodes_lock_is_waited_out(mode, quick_node, monkeypatch):
    monkeypatch.setattr(pacing, "LOCK_SECONDS", 1.1)  # so the first wait is too short
    connect(quick_node.url)
    queries = ["/fail 500"] * 3 + [f"/say {number}" for number in range(3)]
    outcomes = await mode.run_many(Agent(f"a_{mode.name}"), queries, 1)
    assert [error.detail["error"] for error in outcomes[:3]] == ["model_all_providers_failed"] * 3
    assert answers(outcomes[3:]) == numbers(3)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "attachments"), [("chained", None), ("c", [b"GIF89a"])])
async def test_a_lock_that_comes_with_no_status_is_waited_out_too(
    mode, quick_node, monkeypatch, name, attachments
):
    monkeypatch.setattr(pacing, "LOCK_SECONDS", 2)
    connect(quick_node.url)
    queries = ["/fail 500"] * 3 + [f"/say {number}" for number in range(3)]
    agent = Agent(f"{name}_{mode.name}")
    outcomes = await mode.run_many(agent, queries, 1, attachments=attachments)
    # A chain's trace is in a session of its own, so the item that met the lock stays failed.
    first = 1 if name == "chained" else 0
    assert answers(outcomes[3 + first :]) == numbers(3)[first:]


@pytest.mark.slow
async def test_a_run_that_the_lock_caught_after_a_tool_is_not_sent_again(
    mode, quick_node, short_lock
):
    connect(quick_node.url)
    # Its model asks for a tool only once the other three have failed and locked the agent.
    query = f"/sleep 1\n/call datetime_now {{}}\n{mode.name}"
    caught, *_ = await mode.run_many(Agent(f"b_{mode.name}"), [query, *["/fail 500"] * 3])
    assert caught.detail["error"] == LOCKED["error"]
    assert sum(mode.name in str(sent["messages"]) for sent in quick_node.model.requests) == 1


@pytest.mark.slow
async def test_a_chain_whose_model_stays_down_stops_the_batch(
    mode, quick_node, short_lock, impatient
):
    connect(quick_node.url)
    outcomes = await mode.run_many(Agent(f"down_{mode.name}"), numbers(500), 4)
    assert sum("Not sent" in str(error) for error in outcomes) > 400


@pytest.mark.slow
@pytest.mark.parametrize("attachments", [None, [b"GIF89a"]], ids=["http", "websocket"])
async def test_the_limit_of_a_nodes_provider_is_found_too(
    mode, quick_node, serve, monkeypatch, attachments
):
    monkeypatch.setattr(pacing, "LOCK_SECONDS", 2)
    provider = serve(gateway := TokenBucket(20, 10, say("ok")))
    connect(quick_node.url)
    limited = on_provider(f"limited-{mode.name}-{bool(attachments)}", provider)
    with deployed(quick_node, limited):
        outcomes = await mode.run_many(limited, numbers(60), attachments=attachments)
    assert answers(outcomes) == ["ok"] * 60
    assert len(gateway.passed) == 60
    assert gateway.refused > 0


@pytest.mark.slow
async def test_a_run_whose_provider_said_429_after_a_tool_is_not_sent_again(
    mode, quick_node, serve
):
    provider = serve(in_turn(call_tool("datetime_now"), refuse(429), say("ok")))
    connect(quick_node.url)
    clock = on_provider(f"clock-{mode.name}", provider, tools=[CLOCK])
    with deployed(quick_node, clock):
        (outcome,) = await mode.run_many(clock, ["q"])
    assert "429" in str(outcome)
    assert len(provider.requests) == 2


def on_provider(name, provider, **fields):
    return Agent(name, "vllm/x", model_config={"endpoint": provider.url}, **fields)


@pytest.mark.slow
async def test_the_trace_of_an_earlier_try_does_not_clear_a_later_one(mode, serve, short_lock):
    def replicas(peer):
        if peer.method == "POST":
            return refuse(502, LOCKED)(peer)
        spans = [{"name": "llm.complete", "status": "error"}]
        return peer.respond(200, {"traces": [{"trace_id": "1", "session_id": "s", "spans": spans}]})

    server = serve(replicas)
    await mode.run_many(ECHO, [{"query": "q", "session_id": "s"}])
    assert sum(request.method == "POST" for request in server.requests) == 2


@pytest.mark.slow
async def test_a_lock_that_never_lifts_stops_the_batch(mode, serve, short_lock, impatient):
    server = serve(refuse(502, LOCKED))
    outcomes = await mode.run_many(ECHO, numbers(500), 4)
    assert "Not sent" in str(outcomes[-1])
    # With no trace to show that a run did nothing, it is not repeated.
    runs = [request.json["query"] for request in server.requests if request.method == "POST"]
    assert len(set(runs)) == len(runs) < 30
