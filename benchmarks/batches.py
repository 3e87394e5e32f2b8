"""Batches behind a rate limit, and what a checkpoint costs as a job grows."""

import collections
import json
import math
import multiprocessing
import resource
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from astromesh_adk import ADKError, Agent, RunResult
from astromesh_adk.testing import fake_agents

RATE = 20
# A job of 900 rows takes most of a minute. After the module's name, a number sets another size.
ROWS = 900
SIZES = (10_000, 100_000)
SPAN = {"name": "llm.complete", "status": "ok", "attributes": {"response": "x" * 300}}
RESULT = RunResult("An answer. " * 20, trace={"spans": [SPAN] * 8})  # as large as a node's


class Gateway(ThreadingHTTPServer):
    """Lets `RATE` runs a second through, and answers each after 50 ms."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, is_bucket: bool, says_when: bool) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.says_when = says_when
        self.statuses: collections.Counter[int] = collections.Counter()
        self._is_bucket = is_bucket
        self._tokens, self._filled = float(RATE), time.monotonic()
        self._lock = threading.Lock()

    def admit(self) -> int:
        with self._lock:
            now = time.monotonic()
            passed = now - self._filled if self._is_bucket else int(now) - int(self._filled)
            self._tokens, self._filled = min(RATE, self._tokens + passed * RATE), now
            status = 200 if self._tokens >= 1 else 429
            self._tokens -= status == 200
            self.statuses[status] += 1
            return status


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1
    server: Gateway

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        status = self.server.admit()
        time.sleep(0.05 * (status == 200))
        body = json.dumps({"answer": "ok"} if status == 200 else {"detail": "Slow down"}).encode()
        self.send_response(status)
        if status == 429 and self.server.says_when:
            self.send_header("Retry-After", "1")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args: object) -> None:
        pass


def limited_row(is_bucket: bool, says_when: bool, rate: float | None, rows: int) -> str:
    with Gateway(is_bucket, says_when) as gateway:
        threading.Thread(target=gateway.serve_forever, daemon=True).start()
        agent = Agent("echo")
        agent.bind(f"http://127.0.0.1:{gateway.server_port}", proxy=False)
        started = time.monotonic()
        outcomes = agent.run_many_sync(["q"] * rows, rate=rate)
        share = rows / (time.monotonic() - started) / RATE
        gateway.shutdown()
    answered = sum(not isinstance(outcome, ADKError) for outcome in outcomes)
    refused = gateway.statuses[429] / gateway.statuses.total()
    kind = "Token bucket" if is_bucket else "Window of 1 s"
    label = kind + ", `Retry-After: 1`" * says_when + f", `rate={rate}`" * bool(rate)
    return f"| {label} | {answered:,} of {rows:,} | {share:.0%} | {refused:.1%} |"


def timed_job(size: int, checkpoint: Path | None) -> tuple[float, float]:
    """Returns the milliseconds for each item, and the process's peak memory in MiB."""
    with fake_agents({"echo": RESULT}) as fake:
        Agent("echo").run_many_sync(["warm"])
        started = time.perf_counter()
        for _, outcome in Agent("echo").iter_many_sync(
            map(str, range(size)), checkpoint=checkpoint
        ):
            if isinstance(outcome, ADKError):
                raise outcome
            fake.calls.clear()
        each = (time.perf_counter() - started) / size * 1000
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return each, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def checkpoint_rows() -> list[str]:
    rows = []
    fresh = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, fresh, max_tasks_per_child=1) as pool,
    ):
        # With no checkpoint, nothing grows, so the smallest job gives the time for every size.
        plain, _ = pool.submit(timed_job, SIZES[0], None).result()
        for size in SIZES:
            path = Path(folder, f"{size}.db")
            (recorded, memory), (resumed, _) = pool.map(timed_job, [size] * 2, [path] * 2)
            figures = f"{plain:.3f} | {recorded:.3f} | {recorded - plain:.3f} | {resumed:.3f}"
            rows.append(f"| {size:,} | {figures} | {math.ceil(memory)} |")
    return rows


def main() -> None:
    rows = int(sys.argv[1]) if sys.argv[1:] else ROWS
    cases = [(True, False, None), (True, True, None), (False, False, None), (False, True, None)]
    cases.append((False, True, RATE))
    with ThreadPoolExecutor(len(cases)) as pool:  # they mostly wait, so they can share the machine
        limited = pool.map(lambda case: limited_row(*case, rows), cases)
    recorded = checkpoint_rows()
    print(f"| A gateway that allows {RATE} a second | Answered | Of its rate | Requests refused |")
    print("|---|---:|---:|---:|", *limited, sep="\n")
    print("\n| Items | ms each | With a checkpoint | Its cost | Resumed | Peak MiB |")
    print("|---:|---:|---:|---:|---:|---:|", *recorded, sep="\n")


if __name__ == "__main__":
    main()
