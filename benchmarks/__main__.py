"""Runs every row, each contender in turn in a new process, and prints the medians."""

import argparse
import collections
import contextlib
import functools
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import certifi
import trustme

from astromesh_adk.testing import local_node
from benchmarks.relay import Relay
from benchmarks.rows import COMMANDS, TABLES
from scripts.node_env import environment, node_python
from scripts.trees import ROOT

FRESH = "--reinstall-package=astromesh-adk"
# httpx is slower without sniffio, so the hand-written client has it too.
ENVIRONMENTS = {
    "ours": ("bench-ours", FRESH, str(ROOT)),
    "ours_chunks": ("bench-ours", FRESH, str(ROOT)),
    "ours_web": ("bench-ours-web", FRESH, f"{ROOT}[asgi,django]"),
    "ours_rich": ("bench-ours-rich", FRESH, f"{ROOT}[cli]", "click"),
    "aiohttp_client": ("bench-aiohttp", "aiohttp"),
    "urllib3_client": ("bench-urllib3", "urllib3"),
    "openai_agents": ("bench-openai-agents", "openai-agents==0.30.*"),
    "pydantic_agents": ("bench-pydantic-ai", "pydantic-ai-slim[openai]==2.85.*"),
    "upstream": ("bench-upstream", "astromesh-adk==0.7.1"),
    "penguiflow": ("bench-penguiflow", "penguiflow==3.11.*"),
    "httpx_client": ("bench-httpx", "httpx", "sniffio", "websockets"),
    "floors": ("bench-httpx", "httpx", "sniffio", "websockets"),
}
NAMES = {
    "httpx_client": "httpx",
    "aiohttp_client": "aiohttp",
    "urllib3_client": "urllib3",
    "openai_agents": "openai-agents",
    "pydantic_agents": "pydantic-ai",
    "penguiflow": "PenguiFlow",
    "round_trip": "one round trip",
    "transport": "bare transport",
    "transport_sync": "bare transport",
    "tls_handshake": "TLS and one round trip",
    "raw_socket": "raw socket",
    "burst": "asyncio's own streams",
    "bare_websockets": "bare websockets",
}
METRICS = {
    "cpu": "CPU",
    "wall": "wall",
    "total": "wall, in all",
    "peak": "peak memory",
    "first": "wait",
}
ROUND_TRIP = 0.08
# A contender that has used this many seconds on a row sits out its remaining rounds.
PATIENCE = 5.0
STARTS = 3  # of a whole process in each round, since one start's time varies widely
install = functools.cache(environment)


@contextlib.contextmanager
def servers(folder):
    node_interpreter = node_python("0.74.1")
    authority = trustme.CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "cert")
    # The usual bundle plus our authority: loading it is part of what a client pays for TLS.
    (folder / "ca").write_bytes(Path(certifi.where()).read_bytes() + authority.cert_pem.bytes())
    os.environ.update(SSL_CERT_FILE=str(folder / "ca"), no_proxy="127.0.0.1")
    command = [sys.executable, "-m", "benchmarks.server", folder / "cert"]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as canned,
        local_node(python=node_interpreter) as node,
    ):
        plain, tls = map(int, canned.stdout.readline().split())
        urls = {"plain": f"http://127.0.0.1:{plain}", "tls": f"https://127.0.0.1:{tls}"}
        with Relay(urls["tls"], ROUND_TRIP) as relay:
            yield urls | {"distant": relay.url, "node": node.url}


def measure(folder, contender, case, url, agent):
    # From a folder that has only benchmarks/, so that each gets its own `astromesh_adk`.
    run = functools.partial(
        subprocess.check_output, cwd=folder, env=os.environ | {"PYTHONPATH": ""}
    )
    python = install(*ENVIRONMENTS[contender])
    if case not in COMMANDS:
        return json.loads(run([python, "-m", "benchmarks.measure", contender, case, url, agent]))
    program, *arguments = COMMANDS[case][contender]
    command = [python.with_name(program), *(argument.format(url=url) for argument in arguments)]
    times = []
    for _ in range(STARTS):
        started = time.perf_counter()
        output = run(command)
        times.append(float(output) if case == "import" else time.perf_counter() - started)
    return {"wall": statistics.median(times)}


def show(value, metric):
    if metric == "peak":
        return f"{value / 1e6:.0f} MB"
    unit, scale = ("s", 1) if value >= 1 else ("ms", 1e-3) if value >= 1e-3 else ("µs", 1e-6)
    return f"{value / scale:.3g} {unit}"


def report(row, samples):
    for metric in row.metrics:
        median = {
            name: statistics.median(s[metric] for s in runs) for name, runs in samples.items()
        }
        ours = median[row.ours]
        peers = [
            f"{NAMES.get(peer, peer)} {show(median[peer], metric)} (**{median[peer] / ours:.1f}x**)"
            for peer in row.peers
        ]
        floors = [f"{NAMES[floor]} {show(median[floor], metric)}" for floor in row.floors]
        cells = row.title, METRICS[metric], show(ours, metric), ", ".join(peers), ", ".join(floors)
        print(f"| {' | '.join(cells)} |", flush=True)


def turns_in(row):
    """Returns the label, the contender and the case of each figure in a row."""
    turns = [(name, name, row.case) for name in (row.ours, *row.peers)]
    return turns + [(floor, "floors", floor) for floor in row.floors]


def sample(row, folder, url, rounds):
    samples, spent = collections.defaultdict(list), collections.Counter()
    for _ in range(rounds):
        for label, contender, case in turns_in(row):
            if spent[label] < PATIENCE:
                started = time.monotonic()
                samples[label].append(measure(folder, contender, case, url, row.agent))
                spent[label] += time.monotonic() - started
    return samples


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the rows with one of these as case or agent")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    words = set(options.words)
    tables = {
        title: chosen
        for title, rows in TABLES.items()
        if (chosen := [row for row in rows if not words or {row.case, row.agent} & words])
    }
    if not tables:
        parser.error("no row has such a case or agent: see benchmarks/rows.py")
    for row in itertools.chain(*tables.values()):
        for _, contender, _ in turns_in(row):
            install(*ENVIRONMENTS[contender])  # before SSL_CERT_FILE changes
    with tempfile.TemporaryDirectory() as name, servers(folder := Path(name)) as urls:
        (folder / "benchmarks").symlink_to(ROOT / "benchmarks")
        for title, rows in tables.items():
            print(
                f"## {title}\n\n| Work | Measure | Ours | Peers | Floors |\n|---|---|---|---|---|"
            )
            for row in rows:
                report(row, sample(row, folder, urls[row.server], options.rounds))
            print()


if __name__ == "__main__":
    main()
