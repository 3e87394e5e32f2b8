"""A gateway in front of a real node, which can refuse chosen routes."""

import contextlib
import socket
import threading
from urllib.parse import urlsplit

from tests.support.server import Server


def gateway(node_url, refuse=lambda peer: None):
    """Returns a server that forwards each request, unless `refuse` returns a status for it."""
    node = urlsplit(node_url)

    def forward(peer):
        if status := refuse(peer):
            peer.respond(status, {"error": "refused by the gateway"})
            return
        headers = peer.headers if peer.is_socket else peer.headers | {"connection": "close"}
        lines = [f"{peer.method} {peer.target} HTTP/1.1", *map(": ".join, headers.items()), "", ""]
        with socket.create_connection((node.hostname, node.port)) as upstream:
            upstream.sendall("\r\n".join(lines).encode() + peer.body)
            if peer.is_socket:
                threading.Thread(target=_carry, args=(peer.socket, upstream), daemon=True).start()
            _carry(upstream, peer.socket)

    return Server(forward, chain_route=True)


def _carry(source, destination):
    with contextlib.suppress(OSError):
        while data := source.recv(2**16):
            destination.sendall(data)
        destination.shutdown(socket.SHUT_WR)
