"""A signal handler that raises in a blocking call, as Celery's soft time limit does."""

import contextlib
import contextvars
import functools
import gc
import itertools
import signal
import sys
import threading
import time

import pytest

from astromesh_adk import (
    Agent,
    AgentTeam,
    Callbacks,
    LocalRuntime,
    NodeClient,
    agent,
    connect,
    tool,
)
from tests.support.server import hang, our_threads

ECHO = Agent("echo")
NUMBERS = itertools.count()  # an agent that is new has its chain looked up

# An exception that comes between making a socket and noting it leaves that to the collector.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


class Alarm(TimeoutError):
    pass


@contextlib.contextmanager
def alarm_when(condition, error):
    def handler(number, frame):
        raise error

    def ring_later():
        condition.wait(30)
        time.sleep(0.05)  # so that the call is waiting by then
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    with handled_by(handler):
        (ringer := threading.Thread(target=ring_later)).start()
        try:
            yield
        finally:
            ringer.join()


CALLS = {
    "run": lambda: ECHO.run_sync("hi"),
    "run with no timeout": lambda: ECHO.run_sync("hi", timeout=None),
    "run with context": lambda: Agent(f"new-{next(NUMBERS)}").run_sync("hi", context={"a": 1}),
    "stream": lambda: list(ECHO.stream_sync("hi")),
    "batch": lambda: ECHO.run_many_sync(["hi"] * 3),
    "client": lambda: NodeClient().agents.run("echo", "hi"),
}


def wait_for_threads():
    give_up = time.monotonic() + 10
    while our_threads():
        assert time.monotonic() < give_up, "a thread was left behind"
        time.sleep(0.001)


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("secure", [False, True])
@pytest.mark.parametrize("error", [TimeoutError("timed out"), KeyboardInterrupt()], ids=repr)
def test_the_callers_exception_ends_a_wait(serve, call, secure, error, tls, ca_file):
    arrived = threading.Event()
    server = serve(lambda peer: (arrived.set(), hang(peer)), tls=tls if secure else None)
    connect(server.url, verify=ca_file)
    with pytest.raises(type(error)) as caught, alarm_when(arrived, error):
        CALLS[call]()
    assert caught.value is error
    wait_for_threads()
    serve()
    assert ECHO.run_sync("next").answer == "next"


def ring(*_):
    signal.raise_signal(signal.SIGUSR1)


def alarm(*_):
    raise Alarm


class Ringing(Callbacks):
    on_step = ring


@contextlib.contextmanager
def handled_by(handler):
    previous = signal.signal(signal.SIGUSR1, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGUSR1, previous)


def with_tool(model, function, **options):
    def work():
        """Works."""
        return function()

    config = {"endpoint": model.url}
    return Agent("a", "openai/scripted", model_config=config, tools=[tool(work, **options)])


@pytest.mark.parametrize("handler", [alarm, functools.partial(alarm, 1)], ids=["def", "partial"])
@pytest.mark.parametrize("place", ["tool", "streamed tool", "team", "approved", "callback", "key"])
def test_the_callers_exception_is_no_failure_of_their_function(model, serve, place, handler):
    query, local = "/call work {}", {"runtime": LocalRuntime()}
    ringing, held = with_tool(model, ring), with_tool(model, ring, requires_approval=True)
    calls = {
        "tool": lambda: ringing.run_sync(query, **local),
        "streamed tool": lambda: list(ringing.stream_sync(query, **local)),
        "team": lambda: AgentTeam("t", "pipeline", [ringing, ECHO]).run_sync(query, **local),
        "approved": lambda: held.confirm_sync(held.run_sync(query, **local), **local),
        "callback": lambda: with_tool(model, str).run_sync(query, callbacks=Ringing(), **local),
        "key": lambda: NodeClient(serve().url, ring).agents.list(),
    }
    with handled_by(handler), pytest.raises(Alarm):
        calls[place]()
    wait_for_threads()


def test_an_alarm_that_a_tool_sets_for_itself_is_its_failure(model):
    def limited():
        with handled_by(alarm):
            ring()

    result = with_tool(model, limited).run_sync("/call work {}", runtime=LocalRuntime())
    assert "Alarm" in result.steps[0]["observation"]


def interrupt_at(moment, call):
    """Raises where Python would run a handler: as a function starts, or a built-in returns.

    Returns whether the call got that far.
    """
    moments, raised, dropped = itertools.count(), [], []

    def profiler(frame, event, argument):
        if frame.f_code.co_filename == threading.__file__:
            return  # Python's own thread start is not safe against this
        if event in ("call", "c_return") and next(moments) == moment:
            raised.append(frame.f_code)
            raise Alarm

    hook, sys.unraisablehook = sys.unraisablehook, dropped.append
    try:
        with handled_by(profiler):  # never sent, but the exception is now a handler's
            sys.setprofile(profiler)
            try:
                call()
            finally:
                sys.setprofile(None)
        assert not raised or dropped, raised  # Python itself drops what a finalizer raises
    except Alarm:
        pass
    finally:
        sys.unraisablehook = hook
    return bool(raised)


def our_variables():
    variables = contextvars.copy_context().items()
    return {
        variable.name: value
        for variable, value in variables
        if variable.name.startswith("astromesh_adk.")
        and value != contextvars.Context().run(variable.get)
    }


@pytest.fixture
def local_call(model):
    @tool
    def add(a: int) -> int:
        return a

    @agent(name="local", model="openai/scripted", model_config={"endpoint": model.url}, tools=[add])
    def local(ctx):
        return ctx.run_default().answer

    return lambda: local.run_sync('/call add {"a": 1}', runtime=LocalRuntime())


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["run", "run with context", "client", "stream", "batch", "local"])
def test_no_moment_of_a_call_spoils_the_next(serve, local_call, kind):
    serve(record=False)
    call = {**CALLS, "local": local_call}[kind]
    call()
    before = our_variables()
    for moment in itertools.count(step=3 if kind == "local" else 1):
        reached = interrupt_at(moment, call)
        assert our_variables() == before, moment
        wait_for_threads()
        assert ECHO.run_sync("next", timeout=30).answer == "next"
        if not reached:
            break
    assert moment > 50
    gc.collect()
