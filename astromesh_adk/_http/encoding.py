"""From an operation to a request's parts, and from a response's bytes to a value."""

import functools
import hashlib
import zlib
from typing import Any, TypeVar, cast
from urllib.parse import quote, urlencode

import attrs
import msgspec

from astromesh_adk._core.checks import path_segment
from astromesh_adk._core.endpoint import SESSION_HEADER, Endpoint
from astromesh_adk._core.json import DECODE_ERRORS, encode
from astromesh_adk._core.limits import too_large
from astromesh_adk._http import errors
from astromesh_node_api.types import Operation

T = TypeVar("T")


def request_target(operation: Operation[Any]) -> str:
    """The path and query, to be appended to a base URL."""
    segments = {
        name: _quoted_segment(_as_text(value, name), name)
        for name, value in operation.path_params.items()
    }
    path = operation.path.format_map(segments)
    query = [
        (name, _as_text(item, name))
        for name, value in operation.query.items()
        if value is not None
        for item in (value if isinstance(value, list) else [value])
    ]
    return f"{path}?{urlencode(query, quote_via=quote)}" if query else path


@functools.lru_cache(maxsize=128)
def _quoted_segment(text: str, name: str) -> str:
    return quote(path_segment(text, name), safe="")


def session_header(operation: Operation[Any]) -> dict[str, str]:
    """Returns the header by which a load balancer keeps the operation's session on one node."""
    session_id = operation.query.get("session_id") or getattr(operation.body, "session_id", None)
    return _session_header(session_id) if isinstance(session_id, str) else {}


def in_session(operation: Operation[T], session_id: str) -> Operation[T]:
    """Returns a copy of an operation that names no session, addressed to that session's node."""
    return attrs.evolve(operation, headers=operation.headers | _session_header(session_id))


def _session_header(session_id: str) -> dict[str, str]:
    # A hash, because the id opens the conversation, and gateways log headers.
    return {SESSION_HEADER: hashlib.sha256(session_id.encode()).hexdigest()[:32]}


def _as_text(value: object, name: str) -> str:
    if type(value) is str and value.isascii():
        return value
    encoded = encode(value, name)
    return msgspec.json.decode(encoded, type=str) if encoded[:1] == b'"' else encoded.decode()


def parse_body(endpoint: Endpoint, operation: Operation[T], body: bytearray) -> T:
    if not operation.returns_json:
        return cast(T, body.decode(errors="replace") if operation.result_type is str else body)
    try:
        return cast(T, msgspec.json.decode(body, type=operation.result_type))
    except DECODE_ERRORS as cause:
        error = errors.unreadable(endpoint, "an answer", body, cause)
        error.status = 200
        raise error from None


class BodyDecoder:
    """Undoes gzip and counts bytes, so that a small body cannot expand past the limit.

    httpx would inflate each piece whole before anyone could look at its size.
    """

    def __init__(self, endpoint: Endpoint, headers: list[tuple[bytes, bytes]]) -> None:
        self.received = 0
        self._endpoint = endpoint
        self._inflater = None
        for name, value in headers:
            name = name.lower()
            if name == b"content-encoding" and value.lower() != b"identity":
                self._inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # gzip or deflate
            elif name == b"content-length":
                self._check(int(value))

    def decode(self, data: bytes) -> bytes:
        if self._inflater:
            room = self._endpoint.max_bytes - self.received + 1
            try:
                # Past the end, zlib would keep every further byte.
                data = b"" if self._inflater.eof else self._inflater.decompress(data, room)
            except zlib.error as cause:
                raise errors.unreadable(self._endpoint, "an encoding", b"", cause) from None
        self.received += len(data)
        self._check(self.received)
        return data

    def _check(self, size: int) -> None:
        url, limit = self._endpoint.url, self._endpoint.max_bytes
        if size > limit:
            raise too_large(url, f"A response from {url}", limit)
