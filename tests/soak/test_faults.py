"""20,000 mixed calls, about one in five of which meets a fault, under a key that rotates."""

import asyncio
import collections
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from astromesh_adk import ADKError, Agent, connect
from tests.soak.gauges import Gauges
from tests.support.modes import Async, Blocking, collect
from tests.support.server import event, frame

ROUNDS, CALLS, SESSIONS, CALLS_PER_KEY = 10, 2000, 20, 500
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
    received, counts, seen = collections.Counter(), collections.Counter(), collections.Counter()

    def handler(peer):
        if not peer.turn and peer.headers["x-api-key"] != current_key():
            seen["refused keys"] += 1
            return peer.respond(401)
        received[query := peer.accept()] += 1
        seen["runs"] += 1
        if peer.turn:
            seen["reused sockets"] += 1
        return FAULTS.get(query.split()[0], lambda peer: peer.answer(query))(peer)

    def current_key():
        return f"key-{seen['runs'] // CALLS_PER_KEY}"

    async def call(mode, kind, query, session_id):
        options = {"session_id": session_id, "timeout": 0.2 if query.startswith("hang") else 30}
        try:
            if query.startswith("abandon"):
                await anext(mode.stream(Agent("a"), query, **options))
                return "abandoned"
            if kind == "run":
                result = await mode.run(Agent("a"), query, **options)
            else:
                events = await collect(mode.stream(Agent("a"), query, via=kind, **options))
                result = events[-1].result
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

    server, chance, gauges = serve(handler, record=False), random.Random(0), Gauges()
    connect(server.url, current_key)
    for _ in range(ROUNDS):
        faults = chance.choices(["none", *FAULTS], [24] + [1] * len(FAULTS), k=CALLS)
        kinds = chance.choices(["run", "http", "websocket"], k=CALLS)
        jobs = [
            (kinds[n], f"{f} {n}", str(chance.randrange(SESSIONS))) for n, f in enumerate(faults)
        ]
        with ThreadPoolExecutor(16) as pool:
            blocking = pool.map(lambda job: Blocking.drive(call(Blocking(), *job)), jobs[::2])
            counts.update([*asyncio.run(on_a_loop(jobs[1::2])), *blocking])
        counts["runs duplicated"] += sum(received.values()) - len(received)
        received.clear()
        server.hangups.clear()
        gauges.read()
    bad = ("runs duplicated", "results crossed", "foreign exceptions", "failed needlessly")
    print(f"\n{dict.fromkeys(bad, 0) | counts | seen}")
    assert [counts[name] for name in bad] == [0] * len(bad)
    assert seen["refused keys"]
    assert seen["reused sockets"]
    gauges.check()
