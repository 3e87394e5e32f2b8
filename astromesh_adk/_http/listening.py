"""A TCP server that answers each connection on a thread of ours."""

import functools
import socket
import socketserver
import sys
from typing import Any

from astromesh_adk._concurrency.fork import start_thread


class Listener(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    request_queue_size = 1024

    def __init__(self, host: str, port: int, handler: Any) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), handler)

    def process_request(self, request: Any, client_address: Any) -> None:
        start_thread(functools.partial(self.process_request_thread, request, client_address))

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a caller that gave up
            super().handle_error(request, client_address)
