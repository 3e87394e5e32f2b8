"""A canned node and model that cost far less than any client. It prints its two ports.

The agent's name chooses the answer: `ascii-N` or `unicode-N` bytes, `spans-N`, `tokens-N`, or
`slow`, which takes 0.2 s (on a socket, after its first token). A streamed model reply has as many
deltas as its model's name, `tokens-N`, says.
"""

import asyncio
import base64
import functools
import hashlib
import json
import re
import ssl
import struct
import sys

USAGE = {
    "tokens_in": 100,
    "tokens_out": 20,
    "model": "m",
    "by_model": [{"model": "m", "cost": 1e-5}],
}
SPAN = {
    "name": "llm.complete",
    "trace_id": "a" * 32,
    "span_id": "b" * 16,
    "parent_span_id": "c" * 16,
    "status": "ok",
    "attributes": {"model": "m", "input_tokens": 100, "cost": 1e-5, "prompt": "Be brief. " * 10},
    "events": [],
    "start_time": 1798904467.982194,
    "end_time": 1798904468.029216,
    "duration_ms": 47.02,
}


def encode(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def response(value, status=b"200 OK"):
    body = encode(value)
    head = b"HTTP/1.1 %b\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
    return head % (status, len(body)) + body


def frame(**event):
    data = encode(event)
    if len(data) < 126:
        return struct.pack("!BB", 129, len(data)) + data
    if len(data) < 2**16:
        return struct.pack("!BBH", 129, 126, len(data)) + data
    return struct.pack("!BBQ", 129, 127, len(data)) + data


@functools.cache
def canned(name, socket):
    kind, _, digits = name.partition("-")
    size = int(digits or 0)
    texts = {"ascii": "plain text" * (size // 10), "unicode": "añ語🙂" * (size // 10)}
    answer = texts.get(kind, "An answer.")
    if socket:
        tokens = frame(type="token", content=" word") * (size if kind == "tokens" else 3)
        return frame(type="status") + tokens + frame(type="done", answer=answer, usage=USAGE)
    trace = {"trace_id": "a" * 32, "spans": [SPAN] * (size if kind == "spans" else 8)}
    return response({"answer": answer, "steps": [{"result": "r"}], "usage": USAGE, "trace": trace})


def model_reply(kind, finish_reason, **choice):
    fields = {"id": "chatcmpl-" + "a" * 29, "object": kind, "created": 1798904467, "model": "m"}
    reply = fields | {"choices": [{"index": 0, **choice, "finish_reason": finish_reason}]}
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
    return reply | {"usage": usage} if finish_reason else reply


def completion(finish_reason, **message):
    message = {"role": "assistant", **message}
    return response(model_reply("chat.completion", finish_reason, message=message))


@functools.cache
def streamed_completion(deltas):
    word = encode(model_reply("chat.completion.chunk", None, delta={"content": " word"}))
    last = encode(model_reply("chat.completion.chunk", "stop", delta={}))
    events = [b"data: %b\n\n" % data for data in (*[word] * deltas, last, b"[DONE]")]
    head = (
        b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
    )
    return head + b"".join(b"%x\r\n%b\r\n" % (len(event), event) for event in (*events, b""))


CALL = {"id": "1", "type": "function", "function": {"name": "add", "arguments": '{"a":1,"b":2}'}}
CALLS_A_TOOL, ANSWERS = completion("tool_calls", tool_calls=[CALL]), completion("stop", content="3")
NO_CHAIN = response({"detail": "The agent does not declare spec.chain"}, b"404 Not Found")
AGENT = {"name": "agent", "version": "1", "namespace": "default", "status": "deployed"}
AGENTS = response({"agents": [AGENT] * 20})


class Connection(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.buffer, self.socket_for = transport, b"", None

    def data_received(self, data):
        if self.socket_for:
            self.answer_frame(data[0])  # every contender waits for an answer to each
            return
        self.buffer += data
        head, complete, body = self.buffer.partition(b"\r\n\r\n")
        length = re.search(rb"(?i)content-length: (\d+)", head)
        if complete and len(body) >= int(length[1] if length else 0):
            self.buffer = b""
            self.answer(head, body)

    def answer_frame(self, first_byte):
        if first_byte == 0x88:
            self.transport.write(b"\x88\x02\x03\xe8")
            self.transport.close()
        elif first_byte == 0x89:
            self.transport.write(b"\x8a\x00")
        elif first_byte == 0x81 and self.socket_for == "slow":
            self.transport.write(frame(type="status") + frame(type="token", content="An answer."))
            self.write_later(frame(type="done", answer="An answer.", usage=USAGE))
        elif first_byte == 0x81:
            self.transport.write(canned(self.socket_for, True))

    def write_later(self, data):
        asyncio.get_running_loop().call_later(0.2, self.transport.write, data)

    def answer(self, head, body):
        path = head.split(b" ", 2)[1].decode().partition("?")[0].split("/")
        if path[2] == "ws":
            key = re.search(rb"(?i)sec-websocket-key: (\S+)", head)[1]
            proof = hashlib.sha1(key + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11").digest()
            self.socket_for = path[-1]
            self.transport.write(
                b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                b"Sec-WebSocket-Accept: %s\r\n\r\n" % base64.b64encode(proof)
            )
        elif path[2] == "chat" and (deltas := re.search(rb'"tokens-(\d+)"', body)):
            self.transport.write(streamed_completion(int(deltas[1])))
        elif path[2] == "chat":
            self.transport.write(ANSWERS if b"tool_call_id" in body else CALLS_A_TOOL)
        elif path[-1] == "agents":
            self.transport.write(AGENTS)
        elif path[-1] == "chain":
            self.transport.write(NO_CHAIN)
        elif path[3] == "slow":
            self.write_later(canned("slow", False))
        else:
            self.transport.write(canned(path[3], False))


async def main(certificate):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate)
    listen = functools.partial(asyncio.get_running_loop().create_server, Connection, "127.0.0.1", 0)
    servers = [await listen(backlog=4096), await listen(ssl=tls)]
    print(*(server.sockets[0].getsockname()[1] for server in servers), flush=True)
    await asyncio.to_thread(sys.stdin.read)  # ends with the benchmark


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
