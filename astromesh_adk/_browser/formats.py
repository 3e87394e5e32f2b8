"""A chunk as a WebSocket message or a server-sent event."""

import json
import re
from collections.abc import Mapping
from typing import Any

import msgspec

from astromesh_adk._core.chunks import Chunk
from astromesh_adk._core.json import ENCODE_ERRORS, simplify
from astromesh_adk.exceptions import ConfigurationError

_LINE_BREAK = re.compile(r"\r\n|\r|\n")
_compact_json = msgspec.json.Encoder(enc_hook=simplify).encode


def _plain(value: object) -> Any:
    return msgspec.to_builtins(value, enc_hook=simplify, str_keys=True)


# Not msgspec, which writes 2.7e-05 differently from PenguiFlow: front ends compare bytes.
_spaced_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_plain).encode


def chunk_to_ws_json(chunk: Chunk, *, extra: Mapping[str, Any] | None = None) -> str:
    """Returns JSON with `stream_id`, `seq`, `text`, `done`, `meta` and the entries of `extra`.

    Datetimes, UUIDs and Decimals become strings. NaN and infinity become null.

    Raises:
        ConfigurationError: `meta` or `extra` holds an object that has no JSON form.
    """
    payload = {
        "stream_id": chunk.stream_id,
        "seq": chunk.seq,
        "text": chunk.text,
        "done": chunk.done,
        "meta": chunk.meta,
    }
    if extra:
        payload.update(extra)
    return to_json(payload)


def to_json(value: object) -> str:
    """Returns JSON on one line."""
    try:
        return _compact_json(value).decode()
    except ENCODE_ERRORS:
        return _repaired_json(value, ensure_ascii=True)  # which escapes a lone surrogate


def format_sse_event(
    chunk: Chunk,
    *,
    event_name: str | None = None,
    retry_ms: int | None = None,
    as_json: bool = False,
) -> str:
    """Returns a server-sent event with the id `seq`, named `event_name`, "chunk" or "done".

    The data is each line of the text, then `meta` as JSON if there is any. A browser reads every
    line break as "\\n" and cannot tell text from `meta`; `as_json=True` loses nothing, and sends
    what `chunk_to_ws_json` returns.

    Raises:
        ConfigurationError: `event_name` holds a line break, `retry_ms` or `seq` is not a whole
            number, or `meta` holds an object that has no JSON form.
    """
    if not event_name:
        event_name = "done" if chunk.done else "chunk"
    elif "\n" in event_name or "\r" in event_name:
        raise ConfigurationError("event_name cannot hold a line break")
    if as_json:
        data = chunk_to_ws_json(chunk)
    else:
        data = chunk.text
        if "\n" in data or "\r" in data:
            data = _LINE_BREAK.sub("\ndata: ", data)
        if meta := chunk.meta:
            try:
                data = f"{data}\ndata: {_spaced_json(meta)}"
            except ENCODE_ERRORS:
                data = f"{data}\ndata: {_repaired_json(meta, ensure_ascii=False)}"
    seq = chunk.seq
    if type(seq) is not int or (retry_ms is not None and type(retry_ms) is not int):
        raise ConfigurationError("seq and retry_ms must be whole numbers")
    if retry_ms is None:
        return f"event: {event_name}\nid: {seq}\ndata: {data}\n\n"
    return f"event: {event_name}\nid: {seq}\ndata: {data}\nretry: {retry_ms}\n\n"


def _repaired_json(value: object, *, ensure_ascii: bool) -> str:
    """Encodes what the fast encoders refuse: NaN, keys that are not text, lone surrogates."""
    try:
        try:
            text = json.dumps(value, default=_plain)
        except TypeError:
            text = json.dumps(_plain(value))
        finite = json.loads(text, parse_constant=lambda _: None)
    except ENCODE_ERRORS as error:
        raise ConfigurationError(f"a chunk's meta or extra cannot be sent: {error}") from None
    return json.dumps(finite, ensure_ascii=ensure_ascii)
