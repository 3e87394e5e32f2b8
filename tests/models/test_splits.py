"""However a reply is split into deltas, and those into packets, the run is the same."""

import itertools
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.models.replies import DONE, SSE, USAGE, delta, finish, replying, sse
from tests.support.modes import collect

TEXT = st.text(
    st.characters(codec="utf-8") | st.sampled_from('{}"\\\r\n \u2028\ufeff'), max_size=12
)
SOME_TEXT = TEXT.filter(bool)


def cut(draw, whole):
    places = sorted(draw(st.lists(st.integers(0, len(whole)), max_size=4)))
    return [whole[start:end] for start, end in itertools.pairwise([0, *places, len(whole)])]


def call_pieces(draw, position, call):
    """The first piece has the name. The id and the signature may come with any."""
    texts = ["", *cut(draw, call["function"]["arguments"])]
    pieces = [{"index": position, "function": {"arguments": text}} for text in texts]
    pieces[0]["function"]["name"] = call["function"]["name"]
    for key in ("id", "extra_content"):
        draw(st.sampled_from(pieces))[key] = call[key]
    return [{"tool_calls": [piece]} for piece in pieces]


def shuffled(draw, sequences):
    """Interleaves the sequences, and keeps the order within each."""
    turns = draw(st.permutations([n for n, items in enumerate(sequences) for _ in items]))
    sources = [iter(items) for items in sequences]
    return [next(sources[turn]) for turn in turns]


@st.composite
def replies(draw):
    """Returns a whole message, and the packets of a stream that amounts to it."""
    text, thoughts = draw(TEXT), draw(SOME_TEXT)
    detail = {"type": "reasoning.text", "index": 0}
    sealed = {"type": "reasoning.encrypted", "index": 0, "data": "AAAA"}
    calls = [
        {
            "id": f"call_{position}",
            "function": {
                "name": "note",
                "arguments": json.dumps({"text": value}, ensure_ascii=False),
            },
            "extra_content": {"google": {"thought_signature": f"sig{position}"}},
        }
        for position, value in enumerate(draw(st.lists(TEXT, min_size=1, max_size=3)))
    ]
    message = {
        "content": text,
        "reasoning_content": thoughts,
        "reasoning_details": [detail | {"text": thoughts, "signature": "c2ln"}, sealed],
        "tool_calls": calls,
    }
    details = [detail | {"text": part} for part in cut(draw, thoughts)]
    details += [detail | {"signature": "c2ln"}, sealed]
    in_calls = [call_pieces(draw, position, call) for position, call in enumerate(calls)]
    deltas = shuffled(
        draw,
        [
            [{"content": part} for part in cut(draw, text)],
            [{"reasoning_content": part} for part in cut(draw, thoughts)],
            [{"reasoning_details": [item]} for item in details],
            [pieces[0] for pieces in in_calls] + shuffled(draw, [rest for _, *rest in in_calls]),
        ],
    )
    events = [f"data: {json.dumps(delta(**d), ensure_ascii=False)}\n\n".encode() for d in deltas]
    bom = draw(st.sampled_from([b"", b"\xef\xbb\xbf"]))
    return message, cut(draw, sse(bom, *events, finish("tool_calls", usage=USAGE), DONE))


def test_any_split_gives_the_result_of_the_whole_reply(mode, on):
    current = {}

    def note(text: str):
        return f"<{text}>"

    def handle(peer):
        if len(peer.json["messages"]) > 1:
            replying("Done")(peer)
        elif peer.json["stream"]:
            chunks = (b"%x\r\n%s\r\n" % (len(data), data) for data in current["packets"] if data)
            head = peer.head(200, SSE | {"Transfer-Encoding": "chunked", "Connection": "close"})
            for data in (head, *chunks, b"0\r\n\r\n"):
                peer.send(data)
        else:
            replying(reason="tool_calls", **current["message"])(peer)

    agent, server = on(handle, tools=[note])

    async def compare():
        whole = await mode.run(agent, "hi")
        sent_back = server.requests[-1].json["messages"]
        *events, done = await collect(mode.stream(agent, "hi"))
        assert server.requests[-1].json["messages"] == sent_back
        assert done.result.steps == whole.steps
        assert done.result.tokens == whole.tokens
        assert "".join(event.content for event in events) == current["message"]["content"] + "Done"
        assert len(whole.steps) == len(current["message"]["tool_calls"]) + 1

    @settings(max_examples=40)
    @given(replies())
    def check(reply):
        current["message"], current["packets"] = reply
        mode.drive(compare())

    check()
