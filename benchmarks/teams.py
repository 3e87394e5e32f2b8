"""What a team adds to the time of its members, which are fakes that answer at once."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from astromesh_adk import Agent, AgentTeam, TeamPattern
from astromesh_adk.testing import fake_agents

SIZES = (10, 100)
MEMBER_RUNS = 3000


def microseconds_each(run_once: Callable[[], Any], size: int, is_async: bool) -> float:
    """Returns the best of three rounds, for one member's run."""
    repeats = MEMBER_RUNS // size

    async def on_a_loop() -> None:
        for _ in range(repeats):
            await run_once()

    def one_round() -> float:
        started = time.perf_counter()
        if is_async:
            asyncio.run(on_a_loop())
        else:
            for _ in range(repeats):
                run_once()
        return time.perf_counter() - started

    return min(one_round() for _ in range(3)) / MEMBER_RUNS * 1e6


def row(label: str, subject: Agent[Any], size: int) -> str:
    async def read_stream() -> None:
        async for _ in subject.stream("hi"):
            pass

    timings = (
        microseconds_each(lambda: subject.run("hi"), size, True),
        microseconds_each(read_stream, size, True),
        microseconds_each(lambda: subject.run_sync("hi"), size, False),
        microseconds_each(lambda: list(subject.stream_sync("hi")), size, False),
    )
    return f"| {label} | {' | '.join(f'{timing:.0f}' for timing in timings)} |"


def main() -> None:
    members = [Agent(f"member-{number}") for number in range(max(SIZES))]
    patterns: tuple[TeamPattern, ...] = ("pipeline", "parallel")
    print("| Microseconds for each member | run | stream | run_sync | stream_sync |")
    print("|---|--:|--:|--:|--:|")
    with fake_agents({member.name: "Done." for member in members}) as fake:
        print(row("One agent alone", members[0], 1))
        for pattern in patterns:
            for size in SIZES:
                fake.calls.clear()
                print(row(f"{pattern} of {size}", AgentTeam("team", pattern, members[:size]), size))


if __name__ == "__main__":
    main()
