"""The client's CPU time for a local run: long streams, typed output, callbacks and spans."""

import asyncio
import json
import multiprocessing
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

from astromesh_adk import Agent, Callbacks
from astromesh_adk.testing import fake_agents

RUNS = 300
ENVELOPE = {"id": "chatcmpl-" + "x" * 29, "object": "chat.completion.chunk", "model": "model"}


class Model(BaseHTTPRequestHandler):
    """Streams as many tokens as the query says."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        token, end = (
            f"data: {json.dumps(ENVELOPE | {'choices': [choice]})}\n\n".encode()
            for choice in ({"delta": {"content": "word "}}, {"finish_reason": "stop"})
        )
        body = token * int(request["messages"][-1]["content"]) + end
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


class Counter(Callbacks):
    seen = 0

    def on_model_call(self, model, messages, response):
        self.seen += 1

    def on_step(self, step):
        self.seen += 1


def cpu(work):
    work()
    start = time.process_time()
    work()
    return time.process_time() - start


def streams(agent, tokens, runs, **options):
    """Returns the seconds for one stream, blocking and async."""

    def blocking():
        for _ in range(runs):
            for _ in agent.stream_sync(str(tokens), **options):
                pass

    async def awaited():
        for _ in range(runs):
            async for _ in agent.stream(str(tokens), **options):
                pass

    return cpu(blocking) / runs, cpu(lambda: asyncio.run(awaited())) / runs


def typed_output(items):
    answer = f"<think>Hm.</think>Here: {json.dumps([{'n': n} for n in range(items)])}"
    call = {"query": "", "output_type": list[dict[str, int]]}
    agent = Agent("a")
    with fake_agents({"a": answer}):
        return cpu(lambda: agent.run_sync(**call)), cpu(lambda: asyncio.run(agent.run(**call)))


def show(case, seconds):
    print(f"| {case} |", *(f"{value * 1000:.2f} ms |" for value in seconds))


def main():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True).start()
    config = {"endpoint": f"http://127.0.0.1:{server.server_port}"}
    agent = Agent("a", "vllm/model", model_config=config)
    print("| CPU time of | Blocking | Async |\n|---|---|---|")
    for tokens in (10_000, 100_000):
        show(f"A stream of {tokens:,} tokens", streams(agent, tokens, 1))
    for items in (1_000, 10_000):
        show(f"Typed output of {items:,} objects in prose", typed_output(items))
    show("A stream of 1 token", streams(agent, 1, RUNS))
    show("The same, with two `def` callbacks", streams(agent, 1, RUNS, callbacks=Counter()))
    trace.set_tracer_provider(TracerProvider())
    show("The same, with spans", streams(agent, 1, RUNS))


if __name__ == "__main__":
    main()
