import asyncio
import signal
import sys
import time

import pytest

from astromesh_adk import Agent, agent
from tests.batches.gateways import answers, by_query
from tests.support.modes import Async, eventually
from tests.support.processes import run_python
from tests.support.server import hang

ECHO = Agent("echo")


@pytest.mark.slow
@pytest.mark.parametrize(
    "loop",
    [
        "for outcome in Agent('a').iter_many_sync(queries): keep(outcome)",
        "asyncio.run(main())",
    ],
)
def test_ctrl_c_keeps_what_was_done(serve, loop):
    script = f"""
        import asyncio, os, signal, sys, threading
        from astromesh_adk import Agent, connect

        signal.signal(signal.SIGINT, signal.default_int_handler)
        connect(sys.argv[1])
        queries, done = ["quick", "stuck", "quick"], []

        def keep(outcome):
            done.append(outcome[0])
            if len(done) == 2:
                threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()

        async def main():
            async for outcome in Agent("a").iter_many(queries):
                keep(outcome)

        try:
            {loop}
        except KeyboardInterrupt:
            print(sorted(done))
    """
    assert run_python(script, serve(by_query(stuck=hang)).url) == "[0, 2]"


@pytest.mark.parametrize(
    ("run", "holder"),
    [
        ("interrupter.run_many_sync(queries, 1)", "error"),
        ("asyncio.run(interrupter.run_many(queries, 1))", "error.__context__"),
    ],
)
@pytest.mark.slow
def test_ctrl_c_in_run_many_hands_over_what_finished(run, holder):
    script = f"""
        import asyncio, signal, threading, time
        from astromesh_adk import agent

        signal.signal(signal.SIGINT, signal.default_int_handler)
        queries = ["a", "b", "stop", "c"]

        @agent()
        def interrupter(ctx):
            if ctx.query == "stop":
                time.sleep(0.1)
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                time.sleep(60)
            return ctx.query

        try:
            {run}
        except KeyboardInterrupt as error:
            print({{index: outcome.answer for index, outcome in {holder}.outcomes.items()}})
    """
    assert run_python(script) == "{0: 'a', 1: 'b'}"


async def test_a_cancelled_run_many_hands_over_what_finished(serve):
    server = serve(by_query(stuck=hang))
    task = asyncio.create_task(ECHO.run_many(["a", "stuck", "b"], 1))
    await eventually(Async, lambda: len(server.requests) == 2)
    task.cancel()
    with pytest.raises(asyncio.CancelledError) as caught:
        await task
    assert answers(caught.value.outcomes.values()) == ["a"]


def test_ctrl_c_while_reading_the_input_keeps_what_was_done(serve):
    def queries():
        yield "a"
        time.sleep(0.5)
        raise KeyboardInterrupt

    serve()
    outcomes = ECHO.iter_many_sync(queries())
    assert next(outcomes)[1].answer == "a"
    with pytest.raises(KeyboardInterrupt):
        next(outcomes)


async def test_a_signal_handlers_exit_is_not_taken_for_an_items():
    @agent()
    async def signalled(ctx):
        if ctx.query == "stop":
            signal.raise_signal(signal.SIGUSR1)
        return ctx.query

    before = signal.signal(signal.SIGUSR1, lambda *_: sys.exit(3))
    try:
        with pytest.raises(SystemExit) as caught:
            await signalled.run_many(["a", "stop", "b"], 1)
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert answers(caught.value.outcomes.values()) == ["a"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["KeyboardInterrupt", "TimeoutError"])
def test_a_signal_handlers_exception_at_any_point_leaves_nothing_behind(serve, path, kind):
    script = f"""
        import faulthandler, itertools, random, signal, sys, time, traceback
        from astromesh_adk import Agent, connect

        def interrupt(*_):
            raise {kind}("mine")

        connect(sys.argv[1])
        signal.signal(signal.SIGALRM, interrupt)
        # A finalizer swallows an exception that lands in it, so that one is raised again.
        again = lambda: signal.setitimer(signal.ITIMER_REAL, 0.001)
        sys.unraisablehook = lambda lost: str(lost.exc_value) == "mine" and again()
        Agent("a").run_many_sync(["warm"], checkpoint=sys.argv[2])
        faulthandler.dump_traceback_later(60, exit=True)
        chance = random.Random(0)
        for round in range(150):
            queries = (f"{{round}} {{number}}" for number in itertools.count())
            try:
                signal.setitimer(signal.ITIMER_REAL, chance.uniform(0.00001, 0.01))
                for _ in Agent("a").iter_many_sync(queries, 4, checkpoint=sys.argv[2]):
                    pass
            except {kind} as error:
                assert error.args == ("mine",)
        signal.signal(signal.SIGALRM, signal.SIG_IGN)  # the hook above may have set it again

        def ours():
            # Not threading.enumerate(): an interrupted Thread.start can leave one in it for good.
            stacks = map(traceback.extract_stack, sys._current_frames().values())
            return sum(any("astromesh_adk" in at.filename for at in stack) for stack in stacks)

        give_up = time.monotonic() + 10
        while ours() and time.monotonic() < give_up:
            time.sleep(0.01)
        print(ours())
    """
    assert run_python(script, serve(record=False).url, path) == "0"


def test_an_exception_inside_a_threads_start_is_not_hidden(serve, monkeypatch):
    def start(thread):
        try:
            raise TimeoutError("mine")
        except TimeoutError:
            raise KeyError(thread)  # noqa: B904  # as threading's own clean-up does

    serve()
    monkeypatch.setattr("threading.Thread.start", start)
    with pytest.raises(TimeoutError, match="mine"):
        Agent("a").run_many_sync(["q"])
