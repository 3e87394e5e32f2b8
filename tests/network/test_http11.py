"""The response parser beside h11, which httpcore would use, and under damaged input."""

import itertools

import h11
import httpcore
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from astromesh_adk import Agent, ConnectionLostError
from astromesh_adk._http.http11 import ResponseParser, request_head
from tests.support.server import echo, in_turn

FAILED = "failed"


def read_with_ours(pieces, parser=None):
    parser = parser or ResponseParser()
    parser.expect(b"GET")
    try:
        for piece in [*pieces, b""]:
            if not parser.complete:
                parser.feed(piece)
    except httpcore.RemoteProtocolError:
        return FAILED
    return parser.status, parser.headers, b"".join(parser.body), parser.reusable


def read_with_h11(pieces):
    connection, body, waiting = h11.Connection(h11.CLIENT), b"", [*pieces, b""]
    connection.send(h11.Request(method="GET", target="/", headers=[("Host", "node")]))
    connection.send(h11.EndOfMessage())
    try:
        while not isinstance(found := connection.next_event(), h11.EndOfMessage):
            if found is h11.NEED_DATA:
                connection.receive_data(waiting.pop(0))
            elif isinstance(found, h11.Response):
                head = found
            elif isinstance(found, h11.Data):
                body += found.data
    except h11.RemoteProtocolError:
        return FAILED
    reusable = connection.their_state is h11.DONE and not connection.trailing_data[1]
    return head.status_code, list(head.headers), body, reusable


HEADERS = st.lists(
    st.tuples(
        st.sampled_from([b"X-A", b"x-b", b"Set-Cookie", b"Retry-After"]),
        st.sampled_from([b":", b": ", b":\t "]),
        st.sampled_from([b"", b"1", b"a b ", b"a:b\t", b"\xc3\xb1\xff", b"chunked"]),
    ).map(b"".join),
    max_size=3,
)
BAD_HEADERS = [
    b"No colon",
    b": no name",
    b"A space: 1",
    b"X-A : 1",
    b"X-A: \0",
    b"X-A: a\rb",
    b"Content-Length: -1",
    b"Content-Length: 1x",
    b"Content-Length: 1\r\nContent-Length: 2",
    b"Transfer-Encoding: gzip",
    b"Transfer-Encoding: gzip, chunked",
]
INTERIM = [b"HTTP/1.1 100 Continue\r\n\r\n", b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"]


@st.composite
def responses(draw, extra_headers=()):
    status = draw(st.sampled_from([200, 200, 201, 204, 304, 404, 500, 599]))
    version = draw(st.sampled_from([b"1.1", b"1.1", b"1.0"]))
    reason = draw(st.sampled_from([b" OK", b" ", b"", b" Two words"]))
    headers = [*draw(HEADERS), *extra_headers]
    headers += draw(st.sampled_from([[], [], [b"Connection: close"], [b"Connection: x, Close"]]))
    chunks = draw(st.lists(st.binary(min_size=1, max_size=20), max_size=3))
    framing = draw(st.sampled_from(["length", "chunked", "until the end"]))
    body = b"".join(chunks)
    if framing == "length":
        headers.append(b"Content-Length: %d" % len(body))
    elif framing == "chunked":
        headers.append(draw(st.sampled_from([b"Transfer-Encoding", b"TRANSFER-ENCODING"])))
        headers[-1] += b": chunked"
        size = draw(st.sampled_from([b"%x", b"0%X", b"%x;a=b", b"%x "]))
        body = b"".join(size % len(chunk) + b"\r\n" + chunk + b"\r\n" for chunk in chunks)
        body += draw(st.sampled_from([b"0\r\n\r\n", b"0\r\nX-Trailer: 1\r\n\r\n"]))
    newline = draw(st.sampled_from([b"\r\n", b"\r\n", b"\n"]))
    lines = [b"HTTP/%b %d%b" % (version, status, reason), *draw(st.permutations(headers)), b"", b""]
    interim = b"".join(draw(st.lists(st.sampled_from(INTERIM), max_size=2)))
    return interim + newline.join(lines) + (b"" if status in (204, 304) else body)


def in_pieces(data, cuts):
    edges = sorted({0, len(data), *(cut % (len(data) + 1) for cut in cuts)})
    return [data[start:end] for start, end in itertools.pairwise(edges)]


CUTS = st.lists(st.integers(0, 400), max_size=6)


@settings(max_examples=300)
@given(responses(), CUTS)
def test_a_whole_response_reads_as_it_does_with_h11(response, cuts):
    pieces = in_pieces(response, cuts)
    assert read_with_ours(pieces) == read_with_h11(pieces) != FAILED


@settings(max_examples=30)
@given(responses())
def test_every_truncation_reads_as_it_does_with_h11(response):
    for length in range(1, len(response)):
        assert read_with_ours([response[:length]]) == read_with_h11([response[:length]])


@pytest.mark.parametrize("header", BAD_HEADERS)
@settings(max_examples=10)
@given(st.data(), CUTS)
def test_a_bad_header_is_refused_as_by_h11(header, data, cuts):
    pieces = in_pieces(data.draw(responses([header])), cuts)
    assert read_with_ours(pieces) == read_with_h11(pieces) == FAILED


@given(st.lists(responses(), min_size=2, max_size=3))
def test_nothing_of_one_response_reaches_the_next(series):
    parser = ResponseParser()
    for response in series:
        assert read_with_ours([response], parser) == read_with_h11([response])
        if not parser.reusable:
            break


EDITS = st.tuples(
    st.integers(0, 400),
    st.integers(0, 3),
    st.binary(max_size=2) | st.sampled_from([b"\r\n", b"\n", b" ", b"0", b"f" * 17, b","]),
)


@settings(max_examples=500)
@given(responses(), st.lists(EDITS, min_size=1, max_size=3), CUTS)
def test_damage_gives_a_protocol_error_or_the_answer_that_h11_finds(response, edits, cuts):
    for place, removed, added in edits:
        place %= len(response)
        response = response[:place] + added + response[place + removed :]
    ours, theirs = read_with_ours(in_pieces(response, cuts)), read_with_h11([response])
    if FAILED not in (ours, theirs):  # each is stricter than the other in places
        assert ours[0] == theirs[0]
        assert ours[2] == theirs[2]


@pytest.mark.parametrize(
    ("opening", "piece"),
    [
        (b"HTTP/1.1 200 OK\r\nX-Long: ", b"x" * 1000),
        (b"HTTP/1.1 200 OK\r\n", b"X-Many: 1\r\n" * 100),
        (b"", INTERIM[0] * 40),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n", b"X-Many: 1\r\n" * 100),
    ],
    ids=["one header", "many headers", "interim responses", "trailers"],
)
async def test_endless_headers_are_refused(mode, serve, opening, piece):
    serve(lambda peer: (peer.send(opening + piece * 500), peer.wait_for_hangup()))
    with pytest.raises(ConnectionLostError, match="too long"):
        await mode.run(Agent("a"), "hi")


@pytest.mark.parametrize("surplus", [b'HTTP/1.1 200 OK\r\n\r\n{"answer": "stray"}', b"garbage"])
async def test_bytes_after_a_response_are_no_answer_to_the_next_request(mode, serve, surplus):
    def say_too_much(peer):
        peer.send(peer.head(200, {"Content-Length": 17}) + b'{"answer": "one"}' + surplus)
        peer.keep_alive = True

    server = serve(in_turn(say_too_much, echo))
    assert [(await mode.run(Agent("a"), "two")).answer for _ in "12"] == ["one", "two"]
    assert server.connections == 2


@pytest.mark.parametrize(
    "header", [(b"X-A", b"1\r\nX-B: 2"), (b"X-A", b"1\r"), (b"X A", b"1"), (b"", b"1")]
)
def test_a_header_cannot_add_a_line_to_a_request(header):
    with pytest.raises(httpcore.LocalProtocolError):
        request_head(b"GET", b"/", [header])
