"""Any bytes from a server give a value or an `ADKError`."""

import contextlib
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from astromesh_adk import ADKError, Agent, LocalRuntime, RunResult
from tests.support.modes import collect
from tests.support.server import frame

# The protocol's own words, so that the values reach past the first check.
VOCABULARY = (
    "type token tool_call done error timeout answer content name steps usage by_model cost detail "
    "message loc chain status failed trace spans attributes observation action thought propuestas "
    "confirmacion_requerida blocked choices delta tool_calls function arguments <html>"
)
WORDS = st.sampled_from(VOCABULARY.split())
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=10,
)
OBJECTS = st.dictionaries(WORDS, VALUES, max_size=3)
NEARLY_RIGHT = st.builds(
    lambda extra, kind, steps: {"type": kind, "answer": "", "steps": steps} | extra,
    OBJECTS,
    WORDS,
    st.lists(OBJECTS, max_size=2),
)
BODIES = st.binary() | (VALUES | NEARLY_RIGHT).map(lambda value: json.dumps(value).encode())


def test_any_response(mode, serve):
    server = serve()
    local = Agent("a", "openai/x", model_config={"endpoint": server.url}, max_iterations=1)

    async def calls():
        with contextlib.suppress(ADKError):
            events = await collect(mode.stream(Agent("a"), "hi", via="http"))
            assert isinstance(events[-1].result.proposals, list)
        with contextlib.suppress(ADKError):
            assert isinstance(await mode.run(local, "hi", runtime=LocalRuntime()), RunResult)

    @settings(max_examples=200)
    @given(st.sampled_from([200, 200, 404, 422, 502]), BODIES)
    def check(status, body):
        server.handler = lambda peer: peer.respond(status, body)
        mode.drive(calls())

    check()


def test_any_frames(mode, serve):
    server = serve()

    async def call():
        with contextlib.suppress(ADKError):
            assert (await collect(mode.stream(Agent("a"), "hi")))[-1].type == "done"

    @settings(max_examples=300)
    @given(st.lists(st.binary() | st.builds(frame, BODIES, st.sampled_from([1, 1, 1, 0, 2, 8, 9]))))
    def check(pieces):
        server.handler = lambda peer: (peer.accept(), peer.send(b"".join(pieces)))
        mode.drive(call())

    check()
