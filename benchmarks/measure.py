"""Times one case of one contender in this process: `measure CONTENDER CASE URL AGENT`.

A case is a function of the URL and the agent's name that gives the work to time. The work
returns how many units it did, or anything else for one.
"""

import asyncio
import importlib
import inspect
import json
import re
import sys
import time
from pathlib import Path

SECONDS = 0.5


def clocks():
    return time.process_time(), time.perf_counter()


def units_of(outcome):
    return outcome if type(outcome) is int else 1


def repeat(work, once):
    if not once:
        work()
    start, units = clocks(), units_of(work())
    while not once and time.perf_counter() - start[1] < SECONDS:
        units += units_of(work())
    return start, clocks(), units


async def repeat_async(work, once):
    if not once:
        await work()
    start, units = clocks(), units_of(await work())
    while not once and time.perf_counter() - start[1] < SECONDS:
        units += units_of(await work())
    return start, clocks(), units


def main(contender, case, url, name):
    module = importlib.import_module(f"benchmarks.contenders.{contender}")
    work = getattr(module, case)(url, name)
    once = case == "burst"  # timed cold, as a burst comes
    if inspect.iscoroutinefunction(work):
        start, end, units = asyncio.run(repeat_async(work, once))
    else:
        start, end, units = repeat(work, once)
    # Not ru_maxrss, which starts at the parent's size.
    peak = int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1])
    cpu, wall = end[0] - start[0], end[1] - start[1]
    print(
        json.dumps({"cpu": cpu / units, "wall": wall / units, "total": wall, "peak": peak * 1024})
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
