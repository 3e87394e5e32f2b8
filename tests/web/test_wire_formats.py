import datetime
import decimal
import json
import uuid

import httpx
import httpx_sse
import penguiflow
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from astromesh_adk import ConfigurationError
from astromesh_adk.streaming import StreamChunk, chunk_to_ws_json, format_sse_event
from tests.support.sse import parse_sse

TRICKY = st.sampled_from(
    ["\n", "\r", "\r\n", "event: done", "data:", " ", ":", "\u2028", "\x85", "\0"]
)
TEXT = st.lists(TRICKY | st.text(max_size=4)).map("".join)
LINE = TEXT.map(lambda text: text.replace("\n", "").replace("\r", ""))
SCALAR = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
)
VALUE = st.recursive(SCALAR | TEXT, lambda v: st.lists(v) | st.dictionaries(TEXT, v), max_leaves=5)


def chunks(text):
    meta = st.dictionaries(TEXT, VALUE, max_size=3)
    return st.builds(StreamChunk, st.text(), st.integers(0), text, st.booleans(), meta)


def fields(chunk):
    return {name: getattr(chunk, name) for name in ("stream_id", "seq", "text", "done", "meta")}


def as_a_browser(text):
    return json.loads(text.encode(), parse_constant=pytest.fail)


def the_one_event(text):
    """As two independent parsers read it."""
    response = httpx.Response(200, headers={"content-type": "text/event-stream"}, text=text)
    [theirs], [event] = httpx_sse.EventSource(response).iter_sse(), parse_sse(text)
    assert (theirs.event, theirs.data) == (event["event"], event["data"])
    return event


@given(chunks(LINE), st.none() | LINE, st.none() | st.integers(0))
@example(StreamChunk("s", 1, "ñ", True, {"cost": 2.7e-05, "big": 1e16}), None, 0)
def test_one_line_is_byte_for_byte_what_penguiflow_gives(chunk, name, retry):
    theirs = penguiflow.StreamChunk(**fields(chunk))
    expected = penguiflow.format_sse_event(theirs, event_name=name, retry_ms=retry)
    assert format_sse_event(chunk, event_name=name, retry_ms=retry) == expected
    assert format_sse_event(theirs, event_name=name, retry_ms=retry) == expected


@given(chunks(TEXT))
def test_every_line_is_kept_and_no_field_forged(chunk):
    data = chunk.text.replace("\r\n", "\n").replace("\r", "\n")
    if chunk.meta:
        data += "\n" + json.dumps(chunk.meta, ensure_ascii=False)
    name = "done" if chunk.done else "chunk"
    assert the_one_event(format_sse_event(chunk)) == {
        "event": name,
        "id": str(chunk.seq),
        "data": data,
    }


@given(chunks(TEXT))
def test_the_json_forms_lose_nothing(chunk):
    assert as_a_browser(the_one_event(format_sse_event(chunk, as_json=True))["data"]) == fields(
        chunk
    )
    assert as_a_browser(chunk_to_ws_json(chunk, extra={"room": 1})) == fields(chunk) | {"room": 1}


@pytest.mark.parametrize(
    "options", [{"event_name": "a\nid: 9"}, {"event_name": "a\rb"}, {"retry_ms": "1\nevent: x"}]
)
def test_an_argument_cannot_forge_a_field(options):
    with pytest.raises(ConfigurationError, match=next(iter(options))):
        format_sse_event(StreamChunk("s", 0, "text"), **options)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (datetime.datetime(2027, 1, 2, tzinfo=datetime.UTC), "2027-01-02T00:00:00Z"),
        (decimal.Decimal("1.10"), "1.10"),
        ({uuid.UUID(int=0): float("nan")}, {"00000000-0000-0000-0000-000000000000": None}),
        ([float("nan"), float("-inf")], [None, None]),
        ({None: 1, 2: 3}, {"null": 1, "2": 3}),
    ],
)
def test_meta_is_always_json_that_a_browser_parses(value, expected):
    chunk = StreamChunk("s", 0, "", meta={"value": value})
    assert as_a_browser(chunk_to_ws_json(chunk))["meta"] == {"value": expected}
    assert as_a_browser(the_one_event(format_sse_event(chunk))["data"]) == {"value": expected}


def test_a_lone_surrogate_is_escaped_and_an_unknown_object_refused():
    assert as_a_browser(chunk_to_ws_json(StreamChunk("s", 0, "\ud83d")))["text"] == "\ud83d"
    for render in (chunk_to_ws_json, format_sse_event):
        with pytest.raises(ConfigurationError, match="object"):
            render(StreamChunk("s", 0, "", meta={"value": object()}))
