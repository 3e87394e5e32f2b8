"""Seeded random credentials, paths and bodies, against the endpoint's own code in this process."""

import json
import random
import string
import tracemalloc

import pytest

from astromesh_adk import Agent, RunContext, connect
from astromesh_adk._app_tools.admission import MAX_BODY_BYTES, Reply, ToolEndpoint
from astromesh_adk._app_tools.calling_sync import answer
from tests.support.hosting import SECRET

BODY = b'{"number": 7, "tags": ["a"], "prices": {"cup": 1.5}, "note": null}'
PIECES = [
    *string.printable,
    *["null", "true", "NaN", "1e999", "\\ud800", "\\u0000", "é", "\x00"],
    *['"ctx": {"context": {"user": 8}},', '"number": "8",', "9" * 5000, "[" * 5000, '{"a":' * 2000],
]


def mutations(text, count):
    """Yields the text with a few pieces of it removed, replaced or added."""
    chance = random.Random(15)
    for _ in range(count):
        changed = text
        for _ in range(chance.randint(1, 3)):
            at = chance.randint(0, len(changed))
            piece = chance.choice(["", *chance.sample(PIECES, 3)])
            changed = changed[:at] + piece + changed[at + chance.choice([0, 1, 1, 9]) :]
        if changed != text:
            yield changed


@pytest.fixture
def calls():
    return []


@pytest.fixture
def post(serve, calls):
    def order(
        ctx: RunContext, number: int, tags: list[str], prices: dict[str, float], note: str | None
    ) -> None:
        calls.append((ctx.context, number, tags, prices, note))

    def post(path="/call/order", credential=None, body=BODY):
        admitted = endpoint.admit("POST", path, good if credential is None else credential)
        return admitted if isinstance(admitted, Reply) else answer(admitted, body)

    node, shop = serve(lambda peer: peer.answer("Done.")), Agent("shop", tools=[order])
    connect(node.url, tools_url="http://app", tools_secret=SECRET)
    shop.run_sync("hi", context={"user": 7})
    post.credential = good = node.requests[-1].json["connections"]["app_tools:shop"]["api_key"]
    endpoint = ToolEndpoint([shop], None)
    assert post().status == 203
    assert calls.pop() == ({"user": 7}, 7, ["a"], {"cup": 1.5}, None)
    return post


def test_no_changed_credential_is_accepted(post, calls):
    good = post.credential
    flipped = (
        good[:at] + chr(ord(good[at]) ^ 1 << bit) + good[at + 1 :]
        for at in range(len(good))
        for bit in range(8)
    )
    for credential in (*flipped, *mutations(good, 3000)):
        assert post(credential=credential).status == 401, credential
    assert calls == []


def test_any_path_gets_an_answer(post):
    for path in mutations("/tools/call/order", 500):
        assert post(path).status == 404 or path.rstrip("/").endswith("order"), path


def test_a_tool_gets_only_valid_arguments_and_the_signed_user(post, calls):
    for text in mutations(BODY.decode(), 1500):
        before, reply = len(calls), post(body=text.encode())
        assert reply.status == 203
        assert len(reply.body) < 10_000
        assert len(calls) > before or "bad arguments" in json.loads(reply.body)["error"], text
    assert len(calls) > 10
    for context, number, tags, prices, note in calls:
        assert (context, type(number)) == ({"user": 7}, int)
        assert {*map(type, tags)} <= {str}
        assert {*map(type, prices.values())} <= {float}
        assert isinstance(note, str | None)


@pytest.mark.parametrize("piece", [b"[", b'{"a":', b"9", b"[],", b"\\"])
@pytest.mark.parametrize("field", [b"number", b"tags", b"unknown"])
def test_the_largest_body_takes_bounded_memory(post, calls, field, piece):
    body = b'{"%s":[%s0]}' % (field, piece * (MAX_BODY_BYTES // len(piece) - 20))
    tracemalloc.start()
    try:
        reply = post(body=body)
        assert tracemalloc.get_traced_memory()[1] < 100 * MAX_BODY_BYTES
    finally:
        tracemalloc.stop()
    assert "bad arguments" in json.loads(reply.body)["error"]
    assert len(reply.body) < 10_000
    assert calls == []
