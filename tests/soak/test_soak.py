"""20,000 mixed calls, about one in five of which meets a fault."""

import asyncio
import collections
import gc
import random
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from astromesh_adk import ADKError, Agent
from tests.support.modes import Async, Blocking, collect
from tests.support.server import event, frame, our_threads

ROUNDS, CALLS = 10, 2000
FAULTS = {
    "drop": lambda peer: None,
    "reset": lambda peer: peer.reset(),
    "garbage": lambda peer: peer.send(frame(b"{") if peer.is_socket else b"?\r\n\r\n"),
    "error": lambda peer: peer.send(event("error") if peer.is_socket else peer.head(500)),
    "hang": lambda peer: peer.wait_for_hangup(),
    "abandon": lambda peer: (peer.send(event("token", content="")), peer.wait_for_hangup()),
}


@pytest.mark.timeout(900)
def test_soak(serve):
    received, counts = collections.Counter(), collections.Counter()

    def handler(peer):
        received[query := peer.accept()] += 1
        FAULTS.get(query.split()[0], lambda peer: peer.answer(query))(peer)

    async def call(mode, kind, query):
        timeout = 0.2 if query.startswith("hang") else 30
        try:
            if query.startswith("abandon"):
                await anext(mode.stream(Agent("a"), query))
                return "abandoned"
            if kind == "run":
                result = await mode.run(Agent("a"), query, timeout=timeout)
            else:
                result = (await collect(mode.stream(Agent("a"), query, via=kind, timeout=timeout)))[
                    -1
                ].result
        except ADKError:
            return "failed as expected" if query.split()[0] in FAULTS else "failed needlessly"
        except Exception:
            return "foreign exceptions"
        return "answered" if result.answer == query else "results crossed"

    async def on_a_loop(jobs):
        slots = asyncio.Semaphore(16)

        async def limited(job):
            async with slots:
                return await call(Async(), *job)

        return await asyncio.gather(*map(limited, jobs))

    server, chance, process = serve(handler, record=False), random.Random(0), psutil.Process()
    descriptors, megabytes = [], []
    for _ in range(ROUNDS):
        faults = chance.choices(["none", *FAULTS], [24] + [1] * len(FAULTS), k=CALLS)
        jobs = [
            (chance.choice(["run", "http", "websocket"]), f"{f} {n}") for n, f in enumerate(faults)
        ]
        with ThreadPoolExecutor(16) as pool:
            blocking = pool.map(lambda job: Blocking.drive(call(Blocking(), *job)), jobs[::2])
            counts.update([*asyncio.run(on_a_loop(jobs[1::2])), *blocking])
        counts["runs duplicated"] += sum(received.values()) - len(received)
        received.clear()
        Blocking.drive(Blocking().sleep(0.3))
        Blocking().client().aclose()
        server.hangups.clear()
        gc.collect()
        descriptors.append(server.client_sockets() + process.num_fds() - len(server.open_sockets))
        megabytes.append(round(process.memory_info().rss / 1e6))
    bad = ("runs duplicated", "results crossed", "foreign exceptions", "failed needlessly")
    print(f"\n{dict.fromkeys(bad, 0) | counts}\ndescriptors {descriptors}\nmegabytes {megabytes}")
    assert [counts[name] for name in bad] == [0] * len(bad)
    assert not our_threads()
    assert descriptors[-1] <= descriptors[1]
    assert megabytes[-1] - megabytes[1] < 10
