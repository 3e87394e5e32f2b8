"""`demo`."""

import argparse
import asyncio

from astromesh_adk._core.results import RunResult, StreamEvent
from astromesh_adk.agents import Agent
from astromesh_adk.cli.terminal import as_line
from astromesh_adk.testing import local_node

QUERY = "What time is it?"


def demo(options: argparse.Namespace) -> int:
    print("Starting a real Astromesh node. Its model is scripted, so this needs no key,")
    print("and the cost is what gpt-4o-mini would have charged.", flush=True)
    with local_node() as node:
        clock: Agent = Agent("clock")
        clock.bind(node.url, proxy=False)
        print(f"\nclock.run_sync({QUERY!r})")
        _show_result(clock.run_sync(QUERY))
        print(f"\nfor event in clock.stream_sync({QUERY!r})")
        for event in clock.stream_sync(QUERY):
            _show_event(event)
        asyncio.run(_awaited(clock))
    return 0


async def _awaited(clock: Agent) -> None:
    print(f"\nawait clock.run({QUERY!r})")
    _show_result(await clock.run(QUERY))
    print(f"\nasync for event in clock.stream({QUERY!r})")
    async for event in clock.stream(QUERY):
        _show_event(event)


def _show_event(event: StreamEvent) -> None:
    if event.result:
        _show("done", "")
        _show_result(event.result)
    else:
        _show(event.type, event.step["name"] if event.step else event.content)


def _show_result(result: RunResult) -> None:
    _show("answer", result.answer)
    _show("steps", ", ".join(step["action"] or "(answer)" for step in result.steps))
    _show("tokens", f"{result.tokens['input']} in, {result.tokens['output']} out")
    _show("cost", f"${result.cost or 0:.6f}")


def _show(label: str, text: str) -> None:
    print(f"  {label:<7}{as_line(text)}".rstrip(), flush=True)
