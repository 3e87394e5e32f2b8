"""PyPI's astromesh-adk. It has no blocking calls, so those cases drive one event loop."""

import asyncio

import astromesh_adk
from benchmarks.contenders import shared


def handle(url, name):
    astromesh_adk.connect(url, "key")
    return astromesh_adk.agent(name=name, model="openai/m")(lambda ctx: None)


def blocking(case):
    def blocking_case(url, name):
        work, loop = case(url, name), asyncio.new_event_loop()
        return lambda: loop.run_until_complete(work())

    return blocking_case


def run(url, name):
    return shared.run(handle(url, name))


def burst(url, name):
    return shared.many(run(url, name), 1000, 1000)


def events(url, name):
    return shared.events(handle(url, name))


def events_sync(url, name):
    agent, loop = handle(url, name), asyncio.new_event_loop()

    def work():
        stream, count = agent.stream("hi"), 0
        while loop.run_until_complete(anext(stream, None)):
            count += 1
        return count

    return work


def stream(url, name):
    return shared.whole(events(url, name))


def follow_up(url, name):
    return shared.first_event(handle(url, name), "session")


def new_session(url, name):
    return shared.first_event(handle(url, name), None)


def batch(url, name):
    return shared.many(run(url, name), 32, 16)


def local(url, name):
    return shared.run(shared.local_agent(astromesh_adk, url, name))


run_sync, stream_sync, local_sync = map(blocking, (run, stream, local))
