"""Times one case of one contender in this process: `measure CONTENDER CASE URL AGENT`.

A case is a function of the URL and the agent's name that returns the work to time. The work
returns an int for the units that it did, a float for the seconds that it waited for its first
event, or anything else for one unit.
"""

import asyncio
import importlib
import inspect
import json
import os
import re
import statistics
import sys
import time
from pathlib import Path

SECONDS = 0.2
# A burst comes cold. Two streams are what makes a node "in recent use".
WARM_UPS = {"burst": 0, "new_session": 2}


def clocks():
    return time.process_time(), time.perf_counter()


def repeat(work, warm_ups):
    for _ in range(warm_ups):
        work()
    start, outcomes = clocks(), [summary(work())]
    while warm_ups and time.perf_counter() - start[1] < SECONDS:
        outcomes.append(summary(work()))
    return start, clocks(), outcomes


async def repeat_async(work, warm_ups):
    for _ in range(warm_ups):
        await work()
    start, outcomes = clocks(), [summary(await work())]
    while warm_ups and time.perf_counter() - start[1] < SECONDS:
        outcomes.append(summary(await work()))
    return start, clocks(), outcomes


def summary(outcome):
    return outcome if type(outcome) in (int, float) else 1


def main(contender, case, url, name):
    module = importlib.import_module(f"benchmarks.contenders.{contender}")
    work, warm_ups = getattr(module, case)(url, name), WARM_UPS.get(case, 1)
    if inspect.iscoroutinefunction(work):
        start, end, outcomes = asyncio.new_event_loop().run_until_complete(
            repeat_async(work, warm_ups)
        )
    else:
        start, end, outcomes = repeat(work, warm_ups)
    # Not ru_maxrss, which starts at the parent's size.
    peak = int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1])
    cpu, wall, units = end[0] - start[0], end[1] - start[1], sum(outcomes)
    if type(outcomes[0]) is float:
        figures = {"first": statistics.median(outcomes)}
    else:
        figures = {"cpu": cpu / units, "wall": wall / units, "total": wall, "peak": peak * 1024}
    print(json.dumps(figures), flush=True)
    os._exit(0)  # no contender has to close its clients


if __name__ == "__main__":
    main(*sys.argv[1:])
