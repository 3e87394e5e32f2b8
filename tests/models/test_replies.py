"""What counts as a whole reply, and what is read from one."""

import pytest

from astromesh_adk import LocalRuntime, ModelError, OutputError
from tests.models.replies import (
    DONE,
    USAGE,
    call,
    delta,
    finish,
    replying,
    sse,
    streaming,
)
from tests.support.modes import collect
from tests.support.server import in_turn

OVERLOADED = {"message": "Overloaded"}
BAD_ENDINGS = {
    "nothing": b"",
    "half an event": b'data: {"choi',
    "no JSON": b"data: ?\n\n",
    "only [DONE]": DONE,
    "an error in the data": sse({"error": OVERLOADED}, finish(), DONE),
    "an error in the choice": sse({"choices": [{"error": OVERLOADED}]}, finish(), DONE),
    "an error object": sse({"object": "error", **OVERLOADED}, finish(), DONE),
    "an error event": sse(b'event: error\ndata: {"message": "No"}\n\n', finish(), DONE),
    "an empty error event": sse(b"event: error\n\n", finish(), DONE),
    "an error field": sse(b'error: {"code": 500}\n\n', DONE),
    "an error field and a count": sse(b'error: {"code": 500}\n\n', {"usage": USAGE}, DONE),
    "an error field and a stop": sse(b'error: {"code": 500}\n\n', finish(), DONE),
    "bare JSON": sse(b'{"error": {"code": 500}}\n\n', finish(), DONE),
    "a stop after a break": sse(finish("abort"), finish(), DONE),
    "an error after the stop": sse(finish(), {"error": OVERLOADED}, DONE),
}


@pytest.mark.parametrize("ending", BAD_ENDINGS.values(), ids=BAD_ENDINGS)
async def test_a_stream_that_fails_raises_and_nothing_repeats_it(mode, on, ending):
    agent, server = on(streaming(delta(content="Hal"), ending), fallback_model="vllm/y")
    stream = mode.stream(agent, "hi")
    assert (await anext(stream)).content == "Hal"
    with pytest.raises(ModelError):
        await anext(stream)
    assert len(server.requests) == 1


async def test_done_alone_is_no_answer(mode, on):
    with pytest.raises(ModelError, match="no finish_reason"):
        await collect(mode.stream(on(streaming(DONE))[0], "hi"))


GOOD_STREAMS = {
    "a BOM": [b"\xef\xbb\xbf", delta(content="Do not "), delta(content="pay"), finish(), DONE],
    "no [DONE]": [delta(content="Do not pay"), finish()],
    "a count and no reason": [delta(content="Do not pay"), {"usage": USAGE}, DONE],
    "CRLF": [sse(delta(content="Do not pay"), finish(), DONE).replace(b"\n", b"\r\n")],
    "pings": [b": hi\n\nevent: ping\ndata: 1\n\n", delta(content="Do not pay"), finish(), DONE],
    "a second choice": [
        {"choices": [{"index": 1, "delta": {"content": "Pay"}}]},
        delta(content="Do not pay"),
        finish(),
    ],
}


@pytest.mark.parametrize("events", GOOD_STREAMS.values(), ids=GOOD_STREAMS)
async def test_a_whole_stream_loses_nothing(ask, on, events):
    assert (await ask(agent=on(streaming(*events))[0])).answer == "Do not pay"


async def test_a_character_that_is_split_between_events_is_whole(ask, on):
    def note(text: str):
        return text

    pieces = ['{"text": "\ud83d', '\ude00"}']
    calls = [delta(tool_calls=[call("note", piece, index=0)]) for piece in pieces]
    texts = [delta(content=text) for text in ("a\ud83d", "\ude00\ud83d", "\ude01 \\ud83d \ude02")]
    replies = in_turn(streaming(*calls, finish("tool_calls")), streaming(*texts, finish()))
    result = await ask(agent=on(replies, tools=[note])[0])
    assert result.steps[0]["observation"] == "😀"
    assert result.answer == "a😀😁 \\ud83d \ufffd"


async def test_a_running_count_does_not_make_a_cut_call_whole(ask, on):
    def delete(everything: bool = True):
        raise AssertionError

    cut = delta(tool_calls=[call("delete", "", index=0)]) | {"usage": USAGE}
    with pytest.raises(ModelError, match="no finish_reason") as caught:
        await ask(agent=on(streaming(cut, DONE), tools=[delete])[0])
    assert not caught.value.result.steps


async def test_a_server_that_cannot_stream(mode, on):
    whole = {"choices": [{"message": {"content": "Hi"}}]}
    agent, _ = on(lambda peer: peer.respond(200, whole))
    assert await collect(mode.stream(agent, "hi").text()) == ["Hi"]


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"choices": []},
        b"<html>",
        {"error": "No such model"},
        {"object": "error", "message": "No"},
        {"choices": [{"message": {"content": 3}}]},
        {"choices": [{"message": {"content": [{"type": "text", "text": 3}]}}]},
        {"choices": [{"message": {"tool_calls": [3]}}]},
    ],
)
async def test_a_200_that_is_no_reply(ask, on, body):
    with pytest.raises(ModelError):
        await ask(agent=on(lambda peer: peer.respond(200, body))[0])


@pytest.mark.parametrize(
    ("reason", "text", "config"),
    [
        ("length", "Half an ans", {}),
        ("length", "", {"max_tokens": 7}),
        ("length", "\n\n", {"max_tokens": 7}),
        ("content_filter", "Half an ans", {"max_tokens": 7}),
        ("model_length", "Half an ans", {"max_tokens": 7}),
        ("max_tokens", "Half an ans", {}),
        ("insufficient_system_resource", "Half an ans", {}),
        ("error", "", {}),
        ("never_seen_before", "Half an ans", {}),
        ("tool_calls", "I will refund it.", {}),
    ],
)
async def test_a_reply_that_the_provider_broke_off_is_no_answer(ask, on, reason, text, config):
    agent, _ = on(replying(text, reason=reason), config)
    with pytest.raises(ModelError, match=f"finish_reason is '{reason}'") as caught:
        await ask(agent=agent)
    assert caught.value.detail["text"] == text
    assert caught.value.result.tokens["output"] == 20


async def test_half_a_reply_does_not_get_past_an_output_guardrail(ask, on):
    guardrails = {"output": ["pii_detection"]}
    agent, _ = on(replying("Write to ada@exam", reason="length"), guardrails=guardrails)
    with pytest.raises(ModelError) as caught:
        await ask(agent=agent)
    error = caught.value
    assert "ada@" not in str([error, error.detail, error.__cause__.detail, error.result.to_dict()])


@pytest.mark.parametrize(
    ("reason", "config"),
    [
        ("length", {"max_tokens": 7}),
        ("length", {"max_completion_tokens": 7}),
        ("eos", {}),
        ("end_turn", {}),
        ("STOP", {}),
    ],
)
async def test_the_reasons_that_mean_an_answer(ask, on, reason, config):
    result = await ask(agent=on(replying("Enough", reason=reason), config)[0])
    assert result.answer == "Enough"
    assert result.trace["spans"][1]["attributes"]["finish_reason"] == reason


@pytest.mark.parametrize("reason", ["length", "model_length", "never_seen_before"])
async def test_a_call_that_lost_its_arguments_is_not_made(ask, on, reason):
    purged = []

    def purge(customer: str = "everyone"):
        purged.append(customer)

    handler = replying("Purging.", reason=reason, tool_calls=[call("purge", "")])
    with pytest.raises(ModelError):
        await ask(agent=on(handler, {"max_tokens": 7}, tools=[purge])[0])
    assert purged == []


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (replying(refusal="I cannot."), "I cannot."),
        (replying([{"type": "refusal", "refusal": "I cannot."}]), "I cannot."),
        (replying(reason="refusal"), "The model refused to answer."),
    ],
)
async def test_a_refusal_is_a_blocked_result(ask, on, reply, answer):
    agent, _ = on(reply)
    result = await ask(agent=agent)
    assert result.blocked
    assert result.answer == answer
    assert (result.guardrail["direction"], result.guardrail["rule"]) == ("output", "refusal")
    with pytest.raises(OutputError, match="refusal"):
        await ask(agent=agent, output_type=dict)


async def test_a_refusal_that_a_guardrail_redacts_is_still_blocked(ask, on):
    reply = replying([{"type": "refusal", "refusal": "No. Ask ada@example.com"}])
    agent, _ = on(reply, guardrails={"output": ["pii_detection"]})
    result = await ask(agent=agent)
    assert (result.blocked, result.answer) == (True, "No. Ask [REDACTED_EMAIL]")
    assert "ada@" not in str(result.to_dict())


def piece(arguments, name=None, **fields):
    return delta(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


ONE, TWO = '{"n":1}', '{"n":2}'
TWO_CALLS = {
    "interleaved": [
        piece('{"n"', "note", index=0, id="a"),
        piece("", "note", index=1, id="b"),
        piece(TWO, index=1),
        piece(":1}", index=0),
    ],
    "one index": [piece(ONE, "note", index=0, id="a"), piece(TWO, "note", index=0, id="b")],
    "no index": [piece({"n": 1}, "note", id="a"), piece('{"n"', "note", id="b"), piece(":2}")],
    "empty ids": [piece(ONE, "note", index=0, id=""), piece(TWO, "note", index=0, id="")],
    "empty ids, split": [piece("", "note"), piece(ONE), piece("", "note"), piece(TWO)],
    "null ids": [piece(ONE, "note", id="null"), piece(TWO, "note", id="null")],
    "one id": [piece(ONE, "note", id="a"), piece(TWO, "note", id="a")],
    "a late id": [piece('{"n"', "note"), piece(":1}", id="a"), piece(TWO, "note", id="b")],
    "a late name": [piece(ONE, "note", id="a"), piece("", id="b"), piece(TWO, "note")],
    "a split name": [piece("", "no", id="a"), piece(ONE, "te"), piece(TWO, "note", id="b")],
    "an id for each piece": [
        piece('{"n"', "note", id="a"),
        piece(":1}", id="b"),
        piece("", id="c"),
        piece(TWO, "note", index=1),
    ],
    "the name in each piece": [
        piece('{"n"', "note", id="a"),
        piece(":1}", "note", id="a"),
        piece("", "note", id="a"),
        piece(TWO, "note", index=1),
    ],
    "a placeholder": [piece("{}", "note", id="a"), piece(ONE), piece(TWO, "note", id="b")],
    "the call again at the end": [
        piece('{"n"', "note", id="a"),
        piece(":1}"),
        piece(ONE, "note", id="a"),
        piece(TWO, "note", id="b"),
    ],
}


@pytest.mark.parametrize("events", TWO_CALLS.values(), ids=TWO_CALLS)
async def test_each_streamed_call_runs_once(mode, on, events):
    def note(n: int = 0):
        return n

    handler = in_turn(streaming(*events, finish("tool_calls"), DONE), replying("ok"))
    agent, server = on(handler, tools=[note])
    await collect(mode.stream(agent, "hi"))
    _, asked, *results = server.requests[1].json["messages"]
    ids = [made["id"] for made in asked["tool_calls"]]
    assert [result["content"] for result in results] == ["1", "2"]
    assert [result["tool_call_id"] for result in results] == ids
    assert len(set(filter(None, ids))) == 2


async def test_max_bytes_limits_what_is_kept_and_not_what_passes(mode, on):
    event = delta(content="word ") | {"id": "chatcmpl-" + "x" * 300}
    agent, _ = on(streaming(*[event] * 1000, finish(), DONE))
    stream = mode.stream(agent, "hi", runtime=LocalRuntime(max_bytes=300_000))
    assert (await collect(stream))[-1].result.answer == "word " * 1000


@pytest.mark.slow
async def test_a_very_long_reply_in_large_events_fits_the_default_limit(mode, on):
    event = sse(delta(content="word") | {"id": "chatcmpl-" + "x" * 300})
    agent, _ = on(streaming(event * 210_000, finish(), DONE))
    assert (await mode.run(agent, "hi")).answer == "word" * 210_000


@pytest.mark.parametrize(
    "event",
    [
        delta(content="x" * 1000),
        delta(reasoning="x" * 1000),
        delta(reasoning_details=[{"type": "a", "text": "x" * 1000}]),
        delta(refusal="x" * 1000),
        piece("x" * 1000, index=0),
    ],
    ids=["text", "reasoning", "details", "refusal", "arguments"],
)
async def test_everything_that_is_kept_counts(mode, on, event):
    agent, _ = on(streaming(*[event] * 400, finish(), DONE))
    with pytest.raises(ModelError, match="max_bytes"):
        await mode.run(agent, "hi", runtime=LocalRuntime(max_bytes=300_000))
