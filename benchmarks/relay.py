"""Makes a loopback server distant."""

import contextlib
import queue
import socket
import socketserver
import threading
import time


class Relay(socketserver.ThreadingTCPServer):
    """Delays the bytes of each direction by half a round trip, and does not limit their rate.

    On loopback a connection opens at once, so its first bytes also wait for the round trip that
    TCP's own handshake would have taken.
    """

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, url, round_trip):
        super().__init__(("127.0.0.1", 0), None)
        origin, _, port = url.rpartition(":")
        self.url = f"{origin}:{self.server_address[1]}"
        self._port, self._round_trip = int(port), round_trip
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def finish_request(self, client, address):
        opens = time.monotonic() + self._round_trip
        with (
            contextlib.suppress(OSError),
            socket.create_connection(("127.0.0.1", self._port)) as server,
        ):
            back = threading.Thread(target=self._carry, args=(server, client, opens), daemon=True)
            back.start()
            self._carry(client, server, opens)
            back.join()

    def _carry(self, source, destination, opens):
        under_way = queue.SimpleQueue()
        delivery = threading.Thread(target=_deliver, args=(under_way, destination), daemon=True)
        delivery.start()
        data = None
        while data != b"":
            try:
                data = source.recv(2**16)
            except OSError:
                data = b""
            under_way.put((max(time.monotonic(), opens) + self._round_trip / 2, data))
        delivery.join()

    def __exit__(self, *exc_info):
        self.shutdown()
        self.server_close()


def _deliver(under_way, destination):
    with contextlib.suppress(OSError):
        destination.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while True:
            due, data = under_way.get()
            time.sleep(max(0, due - time.monotonic()))
            if not data:
                return destination.shutdown(socket.SHUT_WR)
            destination.sendall(data)
