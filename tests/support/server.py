"""A loopback server that can misbehave in any way. It shares no code with the client."""

import base64
import contextlib
import copy
import hashlib
import json
import socket
import socketserver
import struct
import threading
from urllib.parse import parse_qs, urlsplit

import psutil

TEXT, CLOSE, PING, PONG = 1, 8, 9, 10


def frame(data, opcode=TEXT, final=True):
    if len(data) < 126:
        length = bytes([len(data)])
    elif len(data) < 2**16:
        length = struct.pack("!BH", 126, len(data))
    else:
        length = struct.pack("!BQ", 127, len(data))
    return bytes([opcode | 128 * final]) + length + data


def event(kind, **fields):
    return frame(json.dumps({"type": kind, **fields}).encode())


class Peer:
    """One request, and the socket to answer it on."""

    def __init__(self, sock, reader, server):
        self.socket, self.reader, self.server = sock, reader, server
        self.method, self.target, _ = reader.readline().decode().split(" ")
        self.headers = {}
        while line := reader.readline().strip():
            name, _, value = line.decode().partition(":")
            self.headers[name.lower()] = value.strip()
        self.body = reader.read(int(self.headers.get("content-length", 0)))
        self.is_socket = "sec-websocket-key" in self.headers
        self.keep_alive = False
        self.turn = 0  # how many queries this WebSocket has served before
        self.next_turn = None
        self.send = sock.sendall

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def session_id(self):
        if self.is_socket:
            return parse_qs(urlsplit(self.target).query)["session_id"][0]
        return self.json["session_id"]

    def head(self, status, headers=()):
        lines = [f"HTTP/1.1 {status} X", *(f"{k}: {v}" for k, v in dict(headers).items())]
        return "\r\n".join([*lines, "", ""]).encode()

    def respond(self, status, body=b"", headers=()):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send(self.head(status, {"Content-Length": len(body), **dict(headers)}) + body)
        self.keep_alive = True

    def accept(self, headers=()):
        """Completes a handshake, if this is one, and gives the query."""
        if self.is_socket and not self.turn:
            key = self.headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
            proof = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
            upgrade = {"Upgrade": "websocket", "Connection": "Upgrade"}
            self.send(self.head(101, {**upgrade, "Sec-WebSocket-Accept": proof, **dict(headers)}))
            _, self.body = self.read_frame()
        return self.json["query"]

    def answer(self, text, headers=(), **fields):
        if self.is_socket:
            self.send(event("token", content=text) + event("done", answer=text, **fields))
            self.serve_next_turn()
        else:
            self.respond(200, {"answer": text, **fields}, headers)

    def serve_next_turn(self):
        """Answers pings until the socket ends, or brings a query, which counts as a request."""
        opcode = PING
        with contextlib.suppress(OSError, ValueError):
            while opcode in (PING, PONG):
                opcode, data = self.read_frame()
                if opcode == PING:
                    self.send(frame(data, PONG))
        if opcode == TEXT:
            self.next_turn = copy.copy(self)
            self.next_turn.body, self.next_turn.turn = data, self.turn + 1
        else:
            self.server.hangups.append(self)

    def read_frame(self):
        first, second = self.reader.read(2)
        length = second & 127
        if length >= 126:
            length = int.from_bytes(self.reader.read(2 if length == 126 else 8))
        mask, data = self.reader.read(4), self.reader.read(length)
        return first & 15, bytes(byte ^ mask[index % 4] for index, byte in enumerate(data))

    def wait_for_hangup(self):
        with contextlib.suppress(OSError):
            while self.socket.recv(2**16):
                pass
        self.server.hangups.append(self)

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.reader.close()
        self.socket.close()


def echo(peer):
    peer.answer(peer.accept())


def hang(peer):
    """One token, and then silence."""
    peer.accept()
    if peer.is_socket:
        peer.send(event("token", content="first"))
    peer.wait_for_hangup()


def in_turn(*handlers):
    """Each handler serves one request, and the last serves the rest."""
    waiting = list(handlers)
    return lambda peer: (waiting.pop(0) if waiting[1:] else waiting[0])(peer)


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 2048
    used_ports = set()

    def __init__(
        self, handler=echo, *, tls=None, host="127.0.0.1", port=0, record=True, chain_route=False
    ):
        """Unless `chain_route` is set, it tells the client itself that no agent has a chain."""
        self.chain_route = chain_route
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), None)
        self.handler, self.tls, self.record = handler, tls, record
        self.requests, self.hangups, self.open_sockets = [], [], set()
        self.connections = 0
        self.port = self.server_address[1]
        name = f"[{host}]" if ":" in host else host
        self.url = f"{'https' if tls else 'http'}://{name}:{self.port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def server_bind(self):
        """Takes a new port, since the client remembers chains and keeps sockets by address."""
        wanted = self.server_address
        super().server_bind()
        while not wanted[1] and self.server_address[1] in self.used_ports:
            self.socket.close()
            self.socket, self.server_address = socket.socket(self.address_family), wanted
            super().server_bind()
        self.used_ports.add(self.server_address[1])

    def finish_request(self, sock, address):
        self.connections += 1
        # A client that hangs up shows as one of these, wherever the handler is.
        with contextlib.suppress(OSError, ValueError):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            sock = self.tls.wrap_socket(sock, server_side=True) if self.tls else sock
            self.open_sockets.add(sock)
            with sock, sock.makefile("rb") as reader:
                next_turn = None
                while True:
                    peer = next_turn or Peer(sock, reader, self)
                    if peer.target.endswith("/chain") and not self.chain_route:
                        peer.respond(404, {"detail": "The agent has no chain"})
                        continue
                    if self.record:
                        self.requests.append(peer)
                    self.handler(peer)
                    next_turn, peer.next_turn = peer.next_turn, None
                    if not (peer.keep_alive or next_turn):
                        break
        self.open_sockets.discard(sock)

    def client_sockets(self):
        """How many sockets of this process lead to this server."""
        sockets = psutil.Process().net_connections()
        return sum(1 for sock in sockets if sock.raddr and sock.raddr.port == self.port)

    def __exit__(self, *exc_info):
        self.shutdown()
        for sock in list(self.open_sockets):
            with contextlib.suppress(OSError):
                socket.socket.shutdown(sock, socket.SHUT_RDWR)
        self.server_close()


def reserved_port():
    """A port that refuses connections, and that no other test's server is given for a minute.

    The end that closes first stays in TIME_WAIT. That keeps the port from whoever asks for any
    free one, while a server that names it, with SO_REUSEADDR, can still bind it.
    """
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        with socket.create_connection(address):
            listener.accept()[0].close()
    return address[1]


def dead_url():
    return f"http://127.0.0.1:{reserved_port()}"


def our_threads():
    return [thread for thread in threading.enumerate() if thread.name == "astromesh_adk"]
