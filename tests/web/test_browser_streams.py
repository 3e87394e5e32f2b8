"""`chunks`, `sse_events` and `ws_messages`."""

import json

import pytest

from astromesh_adk import Agent
from astromesh_adk.streaming import StreamChunk
from tests.support.modes import collect, eventually
from tests.support.server import event, hang
from tests.support.sse import parse_sse

TEXT = " a\r\nb\rc\n\nevent: done\u2028ñ🙂"


@pytest.fixture(params=["sse_events", "ws_messages"])
def shown(mode, request):
    """What a browser would receive, as (event name, chunk) pairs."""

    async def shown(source):
        sent = await collect(getattr(mode, request.param)(source))
        if request.param == "sse_events":
            return [
                (event["event"], json.loads(event["data"])) for event in parse_sse("".join(sent))
            ]
        return [(message.pop("event"), message) for message in map(json.loads, sent)]

    return shown


def with_a_tool(ending):
    call = event("tool_call", id="1", name="lookup", arguments={"pin": "4711"})
    return lambda peer: (peer.accept(), peer.send(event("token", content=TEXT) + call + ending))


async def test_a_browser_gets_text_tool_names_and_the_answer_only(mode, serve, shown):
    serve(with_a_tool(event("done", answer="Yes", usage={"tokens_in": 9})))
    events = await shown(mode.stream(Agent("a"), "hi"))
    same = {"stream_id": events[0][1]["stream_id"], "text": "", "done": False}
    assert events == [
        ("chunk", same | {"seq": 0, "text": TEXT, "meta": {}}),
        ("chunk", same | {"seq": 1, "meta": {"tool": "lookup"}}),
        ("chunk", same | {"seq": 2, "text": "Yes", "meta": {}}),
        ("done", same | {"seq": 3, "done": True, "meta": {"answer": "Yes"}}),
    ]
    _, (_, step), _, (_, done) = await shown(mode.stream(Agent("a"), "hi").chunks(details=True))
    assert step["meta"]["arguments"] == {"pin": "4711"}
    assert done["meta"]["tokens"]["input"] == 9


async def test_a_failure_is_one_event_and_is_logged_in_full(mode, serve, shown, caplog):
    server = serve(with_a_tool(event("error", message="database password expired")))
    events = await shown(mode.stream(Agent("a"), "hi"))
    assert [(name, chunk["done"]) for name, chunk in events[1:]] == [
        ("chunk", False),
        ("error", False),
    ]
    for private in ("password expired", server.url):
        assert private not in json.dumps(events)
        assert private in caplog.text


async def test_any_chunks_will_do(shown):
    chunks = [StreamChunk("s", 0, TEXT), StreamChunk("s", 1, "", True, {"bad": object()})]
    assert [(name, chunk["text"]) for name, chunk in await shown(chunks)] == [
        ("chunk", TEXT),
        ("error", ""),
    ]


async def test_closing_the_events_closes_the_stream(mode, serve):
    server = serve(hang)
    stream = mode.stream(Agent("a"), "hi")
    await anext(events := mode.sse_events(stream))
    await events.aclose()
    await eventually(mode, lambda: server.hangups)
