"""HTTP/1.1 on the wire, with no I/O. `httptools` does the parsing."""

import re
from collections.abc import Iterable

import httpcore
import httptools

# The most that may arrive with no byte of a body in it: a head, or trailers.
MAX_HEAD_BYTES = 100 * 1024

_REQUEST_HEAD = re.compile(rb"\S+ \S+ HTTP/1\.1\r\n(?:[^\s:]+: [^\0\r\n]*\r\n)*\r\n")


def request_head(method: bytes, target: bytes, headers: Iterable[tuple[bytes, bytes]]) -> bytes:
    lines = [b"%b %b HTTP/1.1" % (method, target), *map(b": ".join, headers), b"\r\n"]
    head = b"\r\n".join(lines)
    # Our own headers were checked by name. This is for those that instrumentation adds.
    if head.count(b"\n") != len(lines) or not _REQUEST_HEAD.fullmatch(head):
        raise httpcore.LocalProtocolError("the request has a header that is not valid")
    return head


class _Finished(Exception):
    """Stops the parser, which would read on into whatever follows the response."""


class ResponseParser:
    """Reads the responses of one connection. Call `expect` before each.

    Attributes:
        status: The final status, or 0 until the whole head has arrived.
        headers: With their names in lower case.
        body: The pieces that have arrived. The reader removes those that it has taken.
        complete: Whether the response has ended.
        reusable: Whether it has ended in a way that lets another request follow.
    """

    def __init__(self) -> None:
        self._parser = httptools.HttpResponseParser(self)
        # These guard a proxy against smuggled requests. Clients accept them, as h11 does.
        self._parser.set_dangerous_leniencies(
            lenient_chunked_length=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )
        self.expect(b"GET")

    def expect(self, method: bytes) -> None:
        self.status = 0
        self.headers: list[tuple[bytes, bytes]] = []
        self.body: list[bytes] = []
        self.complete = self.reusable = False
        self._has_no_body = method in (b"HEAD", b"CONNECT")
        self._bytes_without_body = 0

    def feed(self, data: bytes) -> None:
        """Takes what was read from the connection, which is empty at its end."""
        if not data:
            return self._end_of_input()
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserCallbackError as error:
            if not isinstance(error.__context__, _Finished):
                raise error.__context__ or error from None
            self.reusable = False
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self.reusable = False
            if not self.complete:
                raise httpcore.RemoteProtocolError(f"the response is malformed: {error}") from None
        self._bytes_without_body = 0 if self.body else self._bytes_without_body + len(data)
        if self._bytes_without_body > MAX_HEAD_BYTES:
            raise httpcore.RemoteProtocolError("the response's headers are too long")
        return None

    def _end_of_input(self) -> None:
        if not self.status:
            raise httpcore.RemoteProtocolError("the server hung up before it had answered")
        if any(name in (b"content-length", b"transfer-encoding") for name, _ in self.headers):
            raise httpcore.RemoteProtocolError("the response was cut short")
        self.complete = True

    # httptools calls the rest.

    def on_message_begin(self) -> None:
        if self.complete:
            raise _Finished

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:  # after that, it is a trailer
            self.headers.append((name.lower(), value.strip(b" \t")))

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if status < 100:
            raise httpcore.RemoteProtocolError(f"the response has the status {status}")
        if status < 200 and status != 101:
            self.headers.clear()  # an interim response
            return
        codings = [value.lower() for name, value in self.headers if name == b"transfer-encoding"]
        if codings and codings != [b"chunked"]:
            raise httpcore.RemoteProtocolError("the response has an unknown transfer encoding")
        self.status = status
        if self._has_no_body or status == 101:
            self.complete = True
            raise _Finished

    def on_body(self, data: bytes) -> None:
        self.body.append(data)

    def on_message_complete(self) -> None:
        if self.status:
            self.complete, self.reusable = True, self._parser.should_keep_alive()
