# Generated from tls_async.py by scripts/make_sync.py. Do not edit.
"""TLS over any stream, so that it also works inside a proxy's own TLS."""

import contextlib
import ssl
from collections.abc import Callable
from typing import TypeAlias

import httpcore

from astromesh_adk._http.tcp_threads import SocketStream

_RECORD_BYTES = 2**14


class TLSStream:
    """Has the methods of `SocketStream`. An event loop's own TLS keeps 256 kB for each stream."""

    def __init__(self, stream: "Stream", context: ssl.SSLContext, host: str) -> None:
        context.set_alpn_protocols(["http/1.1"])  # the context may be shared with an HTTP/2 client
        self._stream = stream
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_hostname=host)
        self.hang_up: Callable[[], None] = stream.hang_up
        self.drop: Callable[[], None] = stream.drop

    def handshake(self) -> None:
        while True:
            try:
                self._tls.do_handshake()
            except ssl.SSLWantReadError:
                pass
            except ssl.SSLError as error:
                raise httpcore.ConnectError(error) from None
            else:
                self._stream.write(self._outgoing.read())
                return self.flush()
            self._stream.write(self._outgoing.read())
            self._feed(self._stream.read())

    def write(self, data: bytes) -> None:
        unwritten = memoryview(data)
        with contextlib.suppress(ssl.SSLError):  # the next read reports it
            while unwritten:
                unwritten = unwritten[self._tls.write(unwritten) :]
        self._stream.write(self._outgoing.read())

    def flush(self) -> None:
        self._stream.flush()

    def read(self) -> bytes:
        while (data := self._decrypt()) is None:
            self._feed(self._stream.read())
        return data

    def read_nowait(self) -> bytes | None:
        # What has arrived may be no more than a session ticket.
        while (data := self._decrypt()) is None:
            if (encrypted := self._stream.read_nowait()) is None:
                return None
            self._feed(encrypted)
        return data

    def _feed(self, encrypted: bytes) -> None:
        if encrypted:
            self._incoming.write(encrypted)
        else:
            self._incoming.write_eof()

    def _decrypt(self) -> bytes | None:
        """Returns the next record's text, nothing at the end, or None if more has to arrive."""
        if not (self._incoming.pending or self._incoming.eof):
            return None
        try:
            return self._tls.read(_RECORD_BYTES)
        except ssl.SSLWantReadError:
            if self._outgoing.pending:  # the server asked for new keys
                self._stream.write(self._outgoing.read())
            return None
        except (ssl.SSLEOFError, ssl.SSLZeroReturnError):
            return b""
        except ssl.SSLError as error:
            raise httpcore.ReadError(error) from None


Stream: TypeAlias = SocketStream | TLSStream
