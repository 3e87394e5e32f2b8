"""A call takes the transport that loses nothing, or is refused by name."""

import base64
import json
import time

import httpx
import pytest
import respx

from astromesh_adk import Agent, ConfigurationError, RemoteError, connect
from astromesh_adk._remote import chains
from tests.support.gateway import gateway
from tests.support.modes import collect, eventually
from tests.support.server import echo

PNG = b"\x89PNG\r\n\x1a\n" + bytes(16)
POST = '/call http_post {"path": "/orders", "body": {}}'
KEY = "key-for-this-run-only"


@pytest.fixture(autouse=True)
def no_chain_is_known(monkeypatch):
    """A later test's server can get an earlier one's port."""
    monkeypatch.setattr(chains, "_known", type(chains._known)())
    monkeypatch.setattr(chains, "silent_nodes", set())


def age_what_is_known(seconds):
    [(key, known)] = chains._known.items()
    chains._known[key] = known._replace(learned=known.learned - seconds)


def is_look_up(peer):
    return peer.target.endswith("/chain")


def kinds(server):
    return [
        "look-up" if is_look_up(peer) else "socket" if peer.is_socket else "http"
        for peer in server.requests
    ]


async def streamed(mode, name, query="hi", **options):
    return (await collect(mode.stream(Agent(name), query, **options)))[-1].result


async def test_a_streams_context_reaches_the_prompt(mode, node):
    result = await streamed(mode, "greeter", context={"customer": "acme"})
    assert result.answer == "Hello, acme"


@pytest.mark.parametrize("options", [{}, {"context": {}}, {"connections": {}}])
async def test_a_plain_stream_takes_the_socket(mode, serve, options):
    server = serve()
    await streamed(mode, "echo", **options)
    assert kinds(server) == ["socket"]


async def test_connections_reach_the_tool(ask, node, erp):
    erp.requests.clear()
    await ask(POST, Agent("caller"), connections={"erp": {"base_url": erp.url, "api_key": KEY}})
    assert [request.headers["x-api-key"] for request in erp.requests] == [KEY]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"via": "websocket", "context": {"a": 1}}, "cannot carry context"),
        ({"via": "websocket", "connections": {"erp": {"api_key": KEY}}}, r"connections \(erp\)"),
        ({"via": "http", "attachments": [PNG]}, "attachments only on its WebSocket"),
        ({"attachments": [PNG], "context": {"a": 1}}, "context, and attachments"),
        ({"attachments": [PNG + bytes(13 * 2**20)]}, "16,777,216 at most, and attachments"),
    ],
)
async def test_what_no_transport_can_carry_is_refused_at_once(mode, serve, options, named):
    server = serve()
    with pytest.raises(ConfigurationError, match=named) as caught:
        mode.stream(Agent("echo"), "hi", **options)
    assert KEY not in str(caught.value)
    assert server.connections == 0


async def test_a_query_too_long_for_the_socket_goes_over_http(mode, serve):
    server = serve(lambda peer: peer.answer(str(len(peer.accept()))))
    assert (await streamed(mode, "echo", "x" * 2**24)).answer == str(2**24)
    assert kinds(server) == ["http"]


async def test_attachments_reach_the_nodes_model(ask, node):
    await ask("What is this?", attachments=[PNG, b"%PDF-1.7", "https://images.example/cat.png"])
    text, image, document, link = node.model.requests[-1]["messages"][-1]["content"]
    assert text == {"type": "text", "text": "What is this?"}
    assert image["image_url"]["url"] == f"data:image/png;base64,{base64.b64encode(PNG).decode()}"
    assert document["file"]["file_data"].startswith("data:application/pdf;base64,")
    assert link["image_url"]["url"] == "https://images.example/cat.png"


@pytest.mark.slow
async def test_an_attachment_just_under_the_limit_arrives(mode, node):
    data = PNG + bytes(12 * 2**20 - 1000)
    await streamed(mode, "echo", "/say Seen", attachments=[data])
    url = node.model.requests.pop()["messages"][-1]["content"][1]["image_url"]["url"]
    assert base64.b64decode(url.partition(",")[2]) == data


async def test_a_stream_runs_the_chain(mode, node):
    result = await streamed(mode, "chained")
    assert result.metadata["chain"]["links"][0]["status"] == "success"


@pytest.mark.parametrize(
    "options", [{"context": {"a": 1}}, {"connections": {"erp": {}}}, {"attachments": [PNG]}]
)
async def test_what_a_chain_would_ignore_is_refused_before_sending(ask, node, options):
    before = len(node.model.requests)
    with pytest.raises(ConfigurationError, match=f"has a chain.*{next(iter(options))}"):
        await ask(agent=Agent("chained"), **options)
    assert len(node.model.requests) == before


async def test_context_is_taken_as_soon_as_a_chain_is_removed(mode, serve):
    replies = [
        (404, {"detail": "Agent 'echo' does not declare spec.chain"}),
        (500, {}),
        (200, {"agent": "echo", "mode": "sequential", "links": []}),
    ]
    serve(
        lambda peer: peer.respond(*replies.pop()) if is_look_up(peer) else echo(peer),
        chain_route=True,
    )
    for _ in range(2):
        with pytest.raises(ConfigurationError, match="has a chain"):
            await mode.run(Agent("echo"), "hi", context={"a": 1})
    assert (await mode.run(Agent("echo"), "hi", context={"a": 1})).answer == "hi"


async def test_a_chain_is_not_cut_short_by_asking_for_the_socket(mode, node):
    with pytest.raises(ConfigurationError, match="has a chain"):
        await streamed(mode, "chained", via="websocket")


async def test_streams_that_start_together_make_one_look_up(mode, node):
    with gateway(node.url) as front:
        connect(front.url)
        await mode.gather(streamed(mode, "echo") for _ in range(8))
        await streamed(mode, "echo")
        assert sorted(kinds(front)) == ["look-up"] + ["socket"] * 9


async def test_a_plain_run_makes_no_look_up_and_saves_the_next_one(mode, node):
    with gateway(node.url) as front:
        connect(front.url)
        await mode.run(Agent("chained"), "hi")
        await streamed(mode, "chained")
        assert kinds(front) == ["http", "http"]


async def test_a_stream_does_not_wait_for_a_refresh(mode, serve):
    held = []

    def node(peer):
        if not is_look_up(peer):
            echo(peer)
        elif "socket" not in kinds(server):
            peer.respond(404, {"detail": "Agent 'echo' does not declare spec.chain"})
        else:
            held.append(peer)
            while held:
                time.sleep(0.01)
            peer.respond(200, {"agent": "echo", "mode": "sequential", "links": []})

    server = serve(node, chain_route=True)
    await streamed(mode, "echo")
    age_what_is_known(30)
    await streamed(mode, "echo")
    await eventually(mode, lambda: held)
    assert kinds(server).count("socket") == 2
    held.clear()  # the node has restarted, and the agent now has a chain
    await eventually(mode, lambda: next(iter(chains._known.values())).has_chain)
    await streamed(mode, "echo")
    assert kinds(server)[-1] == "http"


@pytest.mark.parametrize("status", [200, 302, 401, 403, 404, 405, 429, 503])
async def test_a_gateway_that_refuses_the_look_up_breaks_nothing(mode, node, status):
    with gateway(node.url, lambda peer: is_look_up(peer) and status) as front:
        connect(front.url)
        for _ in range(2):
            assert (await streamed(mode, "echo")).answer == "You said: hi"
        assert (await mode.run(Agent("echo"), "hi", context={"a": 1})).answer == "You said: hi"
        first = "socket" if status == 404 else "http"
        assert kinds(front) == ["look-up", first, "socket", "http"]


async def test_a_gateway_that_allows_only_the_socket(mode, node):
    with gateway(node.url, lambda peer: not peer.is_socket and 403) as front:
        connect(front.url)
        for _ in range(2):
            assert (await streamed(mode, "echo")).answer == "You said: hi"
        assert kinds(front) == ["look-up", "http", "socket", "socket"]


@pytest.mark.slow
async def test_a_look_up_that_hangs_leaves_time_for_the_run(mode, serve):
    serve(lambda peer: peer.wait_for_hangup() if is_look_up(peer) else echo(peer), chain_route=True)
    assert (await streamed(mode, "echo", timeout=3)).answer == "hi"


@pytest.mark.slow
async def test_a_gateway_that_hangs_only_on_the_look_up_still_runs_the_chain(mode, node):
    with gateway(node.url, lambda peer: is_look_up(peer) and peer.wait_for_hangup()) as front:
        connect(front.url)
        assert (await streamed(mode, "chained")).metadata["chain"]["status"] == "completed"


@pytest.mark.slow
async def test_a_node_that_wakes_up_after_the_look_up_does_not_drop_the_chain(mode, node):
    def asleep(peer):
        return "socket" not in kinds(front) and peer.wait_for_hangup()

    with gateway(node.url, asleep) as front:
        connect(front.url)
        with pytest.raises(RemoteError, match="without its chain"):
            await streamed(mode, "chained")
        assert (await streamed(mode, "chained")).metadata["chain"]["status"] == "completed"


@pytest.mark.parametrize("failure", [None, KeyError("unexpected"), httpx.ReadError("reset")])
async def test_a_mock_of_only_the_run_route(mode, serve, failure):
    server = serve()
    with respx.mock:
        if failure:
            respx.get(f"{server.url}/v1/agents/a/chain").mock(side_effect=failure)
        run = respx.post(f"{server.url}/v1/agents/a/run").respond(json={"answer": "mock"})
        assert (await mode.run(Agent("a"), "hi", context={"a": 1})).answer == "mock"
        assert (await streamed(mode, "a", via="http")).answer == "mock"
        assert run.call_count == 2
    assert server.connections == 0


@pytest.mark.parametrize("warm", [True, False])
async def test_an_agent_that_gains_a_chain_while_it_is_not_in_use(mode, serve, monkeypatch, warm):
    chain = {"agent": "echo", "mode": "sequential", "links": []}
    server = serve(
        lambda peer: peer.respond(200, chain) if is_look_up(peer) else echo(peer), chain_route=True
    )
    await mode.run(Agent("echo"), "hi")
    age_what_is_known(3600)
    if warm:
        with pytest.raises(RemoteError, match="without its chain") as caught:
            await streamed(mode, "echo")
        assert caught.value.result.answer == "hi"
    else:
        monkeypatch.setattr(chains, "_WARM_SECONDS", 0)
    await streamed(mode, "echo")
    assert [kind for kind in kinds(server) if kind != "look-up"] == [
        "http",
        *["socket"] * warm,
        "http",
    ]


@pytest.mark.parametrize("status", [403, 500])
async def test_without_the_look_up_a_stream_still_runs_the_chain(mode, node, status):
    with gateway(node.url, lambda peer: is_look_up(peer) and status) as front:
        connect(front.url)
        assert (await streamed(mode, "chained")).metadata["chain"]["status"] == "completed"


async def test_context_that_a_hidden_chain_ignored_is_an_error(mode, node):
    with gateway(node.url, lambda peer: is_look_up(peer) and 403) as front:
        connect(front.url)
        with pytest.raises(RemoteError, match="without context") as caught:
            await mode.run(Agent("chained"), "hi", context={"a": 1})
        assert caught.value.result.answer == "You said: hi"
        assert (await streamed(mode, "chained")).metadata["chain"]


@pytest.mark.parametrize("via", ["websocket", "http"])
async def test_tool_results_follow_their_calls_only_if_asked_for(mode, node, via):
    query = "/call datetime_now {}\n/call datetime_now {}\n/say Done"
    events = await collect(mode.stream(Agent("clock"), query, via=via, tool_results=True))
    assert [event.type for event in events] == ["step", "tool_result"] * 2 + ["token", "done"]
    first, result, second, _ = (event.step for event in events[:4])
    assert result["id"] == first["id"] != second["id"]
    assert result["name"] == "datetime_now"
    assert result["ok"] is True
    assert result["output"] is None if via == "websocket" else json.loads(result["output"])
    plain = await collect(mode.stream(Agent("clock"), query, via=via))
    assert [event.type for event in plain] == ["step", "step", "token", "done"]


async def test_a_failed_tool_is_marked_over_http(mode, node):
    stream = mode.stream(Agent("clock"), "/call nothing {}", via="http", tool_results=True)
    assert (await collect(stream))[1].step["ok"] is False


async def test_steps_can_be_left_out(mode, node):
    stream = mode.stream(Agent("clock"), "/call datetime_now {}", stream_steps=False)
    assert [event.type for event in await collect(stream)] == ["token", "done"]
    assert stream.result.steps[0]["action"] == "datetime_now"


@pytest.mark.parametrize("via", ["websocket", "http"])
async def test_a_swarms_text_holds_the_answer(mode, node, via):
    stream = mode.stream(Agent("swarm_of_echo"), '/call ask {"query": "hi"}', via=via)
    assert await collect(stream.text()) == [stream.result.answer]
    assert stream.result.answer.startswith("The tool said") is False


@pytest.mark.slow
@pytest.mark.parametrize(("via", "finishes"), [("websocket", False), ("http", True)])
async def test_leaving_early_cancels_only_a_run_on_the_socket(mode, node, via, finishes):
    session = f"left-{via}-{mode.name}"
    query = "/call datetime_now {}\n/loop\n/sleep 0.2"
    with pytest.raises(TimeoutError):
        await collect(mode.stream(Agent("clock"), query, session, via=via, timeout=0.5))
    async with mode.client() as client:
        while not (ended := [t for t in await client.traces.list() if t["session_id"] == session]):
            await mode.sleep(0.1)
    names = [span["name"] for span in ended[0]["spans"]]
    assert ("memory_persist" in names) is finishes
    assert (names.count("llm.complete") == 10) is finishes
