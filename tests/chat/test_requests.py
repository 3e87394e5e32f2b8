"""Whatever a browser posts gets an answer or a 4xx, and bad arguments are refused by name."""

import copy
import json

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.requests import Request

from astromesh_adk import Agent, ConfigurationError, ConnectionLostError, RemoteUnavailableError
from astromesh_adk.contrib.asgi import chat_app, sse_response
from astromesh_adk.testing import fake_agents
from tests.chat.support import PNG, data_url, decision_body, message_body, new_id
from tests.support.modes import Async

JSON = {"Content-Type": "application/json"}
WORDS = ["user", "assistant", "text", "file", "data", "resolved", "approval-responded", "", ".."]
URLS = ["data:;base64,", "data:;base64,A", "data:;base64,ñ", "data:,a", "a/b", "\ud800", "\0"]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(WORDS + URLS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(WORDS), inner),
    max_leaves=3,
)


def post(app, content):
    async def send():
        transport = httpx.ASGITransport(app)
        async with httpx.AsyncClient(transport=transport, base_url="http://app") as client:
            return await client.post("/", content=content, headers=JSON)

    return Async.drive(send())


def app_for(protocol="chunks", **options):
    async def owner(request):
        return new_id()

    return chat_app(Agent("a"), protocol=protocol, **{"owner": owner} | options)


def places(value):
    """Yields each container in a body, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def check(protocol, content):
    with fake_agents({"a": "Fine"}) as fake:
        response = post(app_for(protocol), content)
    if response.status_code == 200:
        assert "Fine" in response.text
    else:
        assert response.status_code in (400, 404, 413, 415)
        assert 0 < len(response.text) < 300
        assert fake.calls == []
    return response.status_code


@settings(max_examples=150)
@given(data=st.data())
def test_a_body_with_one_fault_is_answered_or_refused(protocol, data):
    bodies = [
        message_body(protocol, "c", "hi", urls=[data_url(PNG)]),
        decision_body(protocol, "c", "p", True),
    ]
    body = copy.deepcopy(data.draw(st.sampled_from(bodies)))
    container, key = data.draw(st.sampled_from(list(places(body))))
    fault = data.draw(st.sampled_from(["value", "value", "missing", "bytes"]))
    if fault == "value":
        container[key] = data.draw(VALUES)
    elif fault == "missing":
        del container[key]
    content = json.dumps(body).encode()
    if fault == "bytes":
        at = data.draw(st.integers(0, len(content)))
        content = content[:at] + data.draw(st.binary(max_size=2)) + content[at + 1 :]
    check(protocol, content)


@pytest.mark.parametrize(
    "content",
    [b"", b"[]", b"{}", b"\xff", b'{"id": "c", "threadId": "c", "x": ' + b"[" * 100_000],
    ids=["empty", "list", "object", "not UTF-8", "deep"],
)
def test_what_is_no_message_gets_a_400(protocol, content):
    assert check(protocol, content) == 400


@given(st.lists(st.sampled_from(["\ud83d", "\ude42", "\\", "\\ud83d", "\\ude42", "ñ"]), min_size=1))
def test_half_an_emoji_becomes_a_replacement_character(pieces):
    text = "".join(pieces)
    body = message_body("vercel", "c", text)
    body["messages"][:0] = [{"id": odd, "role": "assistant", "parts": [text]} for odd in ("", 7)]
    with fake_agents({"a": "Fine"}) as fake:
        post(app_for("vercel"), json.dumps(body))
    assert fake.calls[0].query == text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def test_a_body_with_no_length_is_cut_off_at_the_limit():
    sent = 0

    async def endless():
        nonlocal sent
        while sent < 100:
            sent += 1
            yield b" " * 2**20

    assert post(app_for(), endless()).status_code == 413
    assert sent == 13


@pytest.mark.parametrize(("error", "runs"), [(RemoteUnavailableError, 2), (ConnectionLostError, 1)])
def test_a_failed_message_runs_again_only_if_it_never_reached_the_node(error, runs):
    app = app_for(owner=lambda request: error.__name__)
    with fake_agents({"a": error("down")}) as fake:
        for _ in range(2):
            assert "event: error" in post(app, json.dumps(message_body("chunks", "c", "hi"))).text
    assert len(fake.calls) == runs


@pytest.mark.parametrize("owner", [object(), True, {"id": 1}])
def test_an_owner_that_could_be_anyone_is_an_error(owner):
    with pytest.raises(ConfigurationError, match="owner must return"):
        post(app_for(owner=lambda request: owner), b'{"id": "c", "message": "hi"}')


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"protocol": "openai"}, "protocol"),
        ({"on_disconnect": "stop"}, "on_disconnect"),
        ({"on_result": "save"}, "on_result"),
        ({"heartbeat": 0}, "heartbeat"),
        ({"context": {"user": 1}}, "context must be a function"),
        ({"owner": None}, "owner"),
        ({"session_id": "shared"}, "session_id"),
        ({"timeout": -1}, "timeout"),
    ],
)
def test_a_bad_argument_is_refused_at_start_up(options, named):
    with pytest.raises(ConfigurationError, match=named):
        app_for(**options)


def test_sse_response_refuses_what_a_ready_stream_cannot_use():
    request, agent = Request({"type": "http", "method": "GET", "headers": []}), Agent("a")
    with pytest.raises(ConfigurationError, match="cannot use query, session_id"):
        sse_response(request, agent.stream("hi"), "hi", session_id="s")
    with pytest.raises(ConfigurationError, match="an agent or a stream, not str"):
        sse_response(request, "hi")
    with pytest.raises(ConfigurationError, match="query must be text"):
        sse_response(request, agent)
