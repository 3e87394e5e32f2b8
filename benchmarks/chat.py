"""2,000 chats that are open at once on one uvicorn worker: memory for each, and what is left.

A canned node sends each chat a thought and a tool call, and holds the answer until all are open.
What is left afterwards is the store's record of each turn, which expires, and up to 100 idle
sockets. CPython keeps a 1 MiB arena while any object in it lives, and uses it again in the next
round. So the count of live blocks shows what came back, and the process's size does not.
It runs on Linux only, as memory is read from /proc.
"""

import asyncio
import contextlib
import gc
import json
import os
import resource
import socket
import sys
import time
from pathlib import Path
from types import SimpleNamespace

from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Mount, Route
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed

from astromesh_adk import Agent, connect
from astromesh_adk._chat.records import MESSAGE_SECONDS
from astromesh_adk._store import backends
from astromesh_adk._store import store_async as store
from astromesh_adk.contrib.asgi import chat_app

STREAMS = int(os.environ.get("STREAMS", 2000))
ROUNDS = 3


def worker_app():
    """The app under test. `/state` reports the saved results and the blocks that Python holds."""
    connect(os.environ["NODE_URL"], proxy=False)
    saved = 0

    async def owner(request):
        return "ann"

    async def save(request, result):
        nonlocal saved
        saved += 1

    async def state(request):
        gc.collect()
        return PlainTextResponse(f"{saved} {sys.getallocatedblocks()}")

    async def expire(request):
        """Puts the store's clock an hour ahead."""
        backends.time = SimpleNamespace(monotonic=lambda: time.monotonic() + MESSAGE_SECONDS)
        await store.get("any key")
        return PlainTextResponse("")

    chat = chat_app(Agent("a"), owner=owner, protocol="vercel", on_result=save)
    return Starlette(
        routes=[Route("/state", state), Route("/expire", expire), Mount("/chat", chat)]
    )


class Node:
    def __init__(self):
        self.release = asyncio.Event()

    def has_no_chain(self, connection, request):
        return None if "/ws/" in request.path else connection.respond(404, "{}")

    async def answer(self, peer):
        with contextlib.suppress(ConnectionClosed):
            async for frame in peer:
                query = json.loads(frame)["query"]
                await peer.send('{"type": "token", "content": "Let me look."}')
                await peer.send('{"type": "tool_call", "id": "1", "name": "look", "arguments": {}}')
                await self.release.wait()
                await peer.send('{"type": "tool_result", "id": "1", "ok": true}')
                await peer.send(json.dumps({"type": "done", "answer": f"Answer to {query}."}))


async def request(port, line, body=""):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    headers = f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\nConnection: close"
    writer.write(f"{line} HTTP/1.1\r\nHost: app\r\n{headers}\r\n\r\n{body}".encode())
    return reader, writer


async def rest_of(reader, writer):
    try:
        return await reader.read()
    finally:
        writer.close()


class Worker:
    def __init__(self, process, port):
        self.folder, self.port = Path(f"/proc/{process.pid}"), port

    def kilobytes(self):
        pages = int((self.folder / "statm").read_text().split()[1])
        return pages * resource.getpagesize() / 1000

    def cpu_seconds(self):
        fields = (self.folder / "stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def descriptors(self):
        return len(os.listdir(self.folder / "fd"))

    async def state(self):
        reply = await rest_of(*await request(self.port, "GET /state"))
        return map(int, reply.rpartition(b"\r\n")[2].split())


async def one_round(worker, node, name, count):
    """Returns how many chats got their own answer, and the worker's memory while all were open."""
    arrivals = asyncio.Semaphore(100)

    async def open_chat(chat_id):
        message = {"id": "m", "role": "user", "parts": [{"type": "text", "text": chat_id}]}
        async with arrivals:
            body = json.dumps({"id": chat_id, "messages": [message]})
            reader, writer = await request(worker.port, "POST /chat/", body)
            await reader.readuntil(b"tool-input-available")
        return reader, writer

    node.release.clear()
    ids = [f"{name}-{number}" for number in range(count)]
    chats = await asyncio.gather(*map(open_chat, ids))
    while_open = worker.kilobytes(), [*await worker.state()][1]
    node.release.set()
    endings = await asyncio.gather(*(rest_of(*chat) for chat in chats))
    answered = sum(
        ending.count(f"Answer to {chat_id}.".encode()) == 1 and b"[DONE]" in ending
        for chat_id, ending in zip(ids, endings, strict=True)
    )
    return answered, while_open


async def measure(worker, node):
    await one_round(worker, node, "warm-up", 20)
    (saved_before, blocks_before), before = await worker.state(), worker.kilobytes()
    first_blocks, most_blocks = blocks_before, 0
    print(f"{STREAMS:,} streams in each round. The worker starts at {before / 1000:.0f} MB.\n")
    print(
        "| Round | Answered | Saved | kB for each open stream | CPU ms for each | MB afterwards "
        "| Python blocks for each, open | And afterwards | Descriptors left |"
    )
    print("|---" * 9 + "|")
    for number in range(1, ROUNDS + 1):
        cpu = worker.cpu_seconds()
        answered, (kilobytes, open_blocks) = await one_round(worker, node, number, STREAMS)
        cpu = worker.cpu_seconds() - cpu
        await asyncio.sleep(1)
        saved, blocks = await worker.state()
        print(
            f"| {number} | {answered:,} | {saved - saved_before:,} "
            f"| {(kilobytes - before) / STREAMS:.0f} | {cpu / STREAMS * 1000:.1f} "
            f"| {worker.kilobytes() / 1000:.0f} | {(open_blocks - blocks_before) / STREAMS:.0f} "
            f"| {(blocks - blocks_before) / STREAMS:.0f} "
            f"| {worker.descriptors()} |"
        )
        saved_before, blocks_before, most_blocks = saved, blocks, max(most_blocks, open_blocks)
    await rest_of(*await request(worker.port, "GET /expire"))
    _, blocks = await worker.state()
    print(
        f"\nPython held {first_blocks:,} blocks at the start and {most_blocks:,} at the most. Once "
        f"the records had expired, it held {blocks:,}, in {worker.kilobytes() / 1000:.0f} MB."
    )


async def main():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 4 * STREAMS + 1000), most))
    node = Node()
    async with serve(node.answer, "127.0.0.1", 0, process_request=node.has_no_chain) as server:
        node_url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        with socket.create_server(("127.0.0.1", 0)) as listener:
            options = [f"--fd={listener.fileno()}", "--factory", "--log-level=warning"]
            process = await asyncio.create_subprocess_exec(
                *[sys.executable, "-m", "uvicorn", "benchmarks.chat:worker_app", *options],
                env=os.environ | {"NODE_URL": node_url},
                pass_fds=[listener.fileno()],
            )
            try:
                async with asyncio.timeout(180):
                    await measure(Worker(process, listener.getsockname()[1]), node)
            finally:
                node.release.set()
                process.kill()
                await process.wait()


if __name__ == "__main__":
    asyncio.run(main())
