import contextlib
from collections.abc import Iterator, Mapping

from astromesh_adk._agent.fakes import FakeAgents, FakeAnswer
from astromesh_adk._agent.targets import active_fakes


@contextlib.contextmanager
def fake_agents(answers: Mapping[str, FakeAnswer]) -> Iterator[FakeAgents]:
    """Answers every run and stream in the process from `answers`, in every thread.

    An answer is text, a `RunResult`, a list of `StreamEvent`, an exception to raise, or a
    function that takes the `FakeCall` and returns one of those. A run of an agent that is not
    listed raises `AgentNotFoundError`.
    """
    fake = FakeAgents(dict(answers))
    active_fakes.append(fake)
    try:
        yield fake
    finally:
        active_fakes.remove(fake)
