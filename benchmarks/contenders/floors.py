"""Not clients: the least that each layer costs, with no JSON read."""

import asyncio
import socket
import ssl
import time

import httpx
from websockets.asyncio.client import connect

from benchmarks.contenders import shared

BODY = b'{"query":"hi"}'
END_OF_ANSWER = b"}]}}"


def transport_sync(url, name):
    transport = httpx.HTTPTransport()
    request = httpx.Request("POST", f"{url}/v1/agents/{name}/run", content=BODY)
    return lambda: transport.handle_request(request).read()


def transport(url, name):
    transport = httpx.AsyncHTTPTransport()
    request = httpx.Request("POST", f"{url}/v1/agents/{name}/run", content=BODY)

    async def work():
        await (await transport.handle_async_request(request)).aread()

    return work


def raw_request(name):
    return f"POST /v1/agents/{name}/run HTTP/1.1\r\nContent-Length: 14\r\n\r\n".encode() + BODY


def raw_socket(url, name):
    sock = socket.create_connection(("127.0.0.1", httpx.URL(url).port))
    request = raw_request(name)

    def work():
        sock.sendall(request)
        while not sock.recv(2**20).endswith(END_OF_ANSWER):
            pass

    return work


def burst(url, name):
    port, request = httpx.URL(url).port, raw_request(name)
    tls = ssl.create_default_context() if url.startswith("https") else None

    async def work():
        reader, writer = await asyncio.open_connection("127.0.0.1", port, ssl=tls)
        writer.write(request)
        await reader.readuntil(END_OF_ANSWER)
        writer.transport.abort()

    return shared.many(work, 1000, 1000)


def bare_websockets(url, name):
    async def work():
        async with connect(f"ws{url[4:]}/v1/ws/agent/{name}") as websocket:
            await websocket.send(BODY.decode())
            count = 1
            while '"done"' not in await websocket.recv():
                count += 1
        return count

    return work


def round_trip(url, name):
    plain = socket.create_connection(("127.0.0.1", httpx.URL(url).port))
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    sock = ssl.create_default_context().wrap_socket(plain, server_hostname="127.0.0.1")

    def work():
        started = time.perf_counter()
        sock.sendall(b"GET /v1/agents HTTP/1.1\r\n\r\n")
        sock.recv(2**16)
        return time.perf_counter() - started

    return work


def tls_handshake(url, name):
    context, address = ssl.create_default_context(), ("127.0.0.1", httpx.URL(url).port)

    def work():
        plain = socket.create_connection(address)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with context.wrap_socket(plain, server_hostname=address[0]) as sock:
            sock.sendall(b"GET /v1/agents HTTP/1.1\r\n\r\n")
            sock.recv(2**16)

    return work
