"""From a failed response, frame or connection to one of our errors."""

import email.utils
import re
import time
from collections.abc import Mapping
from typing import Any

import msgspec

from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.json import DECODE_ERRORS, to_plain
from astromesh_adk._core.limits import too_large
from astromesh_adk._http.secrets import mask, secrets_in
from astromesh_adk.exceptions import (
    AgentNotFoundError,
    ConnectionLostError,
    RemoteError,
    RemoteTimeoutError,
    RemoteUnavailableError,
)
from astromesh_node_api import models
from astromesh_node_api.types import Operation

_MISSING_AGENT = re.compile(r"Agent '.*' not found")
_TITLE = re.compile(r"(?i)<title>([^<]*)")
_NUMBER = re.compile(r"[0-9]{1,9}(\.[0-9]+)?")
_MAX_TEXT = 100_000
_MAX_SUMMARY = 300


def status_error(
    endpoint: Endpoint,
    operation: Operation[Any],
    status: int,
    headers: Mapping[str, str],
    body: bytes | bytearray,
    *,
    is_run: bool = False,
    is_socket: bool = False,
) -> RemoteError:
    """Returns the error for a response. A 404 to a run always means `AgentNotFoundError`."""
    detail = _detail(body)
    kind: type[RemoteError] = RemoteError
    advice = ""
    if status == 404 and (is_run or _MISSING_AGENT.fullmatch(str(detail))):
        kind = AgentNotFoundError
    elif isinstance(detail, dict) and detail.get("error") == "timeout":
        kind = RemoteTimeoutError
    elif 300 <= status < 400:
        target = headers.get("location", "").partition("?")[0]
        advice = f"Redirects are not followed; this one leads to {target or 'no address'}."
    elif status == 403 and is_socket:
        advice = "The key may be refused, or the base URL wrong: a node says 403 to a bad path."
    secrets = [*endpoint.secrets, *secrets_in(to_plain(operation.body)).values()]
    error = _error(kind, endpoint, f"answered {status}", detail, secrets, advice)
    error.status = status
    error.retry_after = _retry_after(headers)
    return error


def event_error(endpoint: Endpoint, event: models.ErrorEvent) -> RemoteError:
    kind: type[RemoteError] = RemoteError
    detail: Any = event.message
    if event.error == "timeout":
        kind, detail = RemoteTimeoutError, msgspec.structs.asdict(event)
    elif _MISSING_AGENT.fullmatch(event.message):
        kind = AgentNotFoundError
    return _error(kind, endpoint, "ended the stream with an error", detail)


def reported_error(endpoint: Endpoint, what: str, detail: Any) -> RemoteError:
    return _error(RemoteError, endpoint, what, detail)


def unreadable(
    endpoint: Endpoint, what: str, data: bytes | bytearray, cause: Exception
) -> RemoteError:
    advice = f"({cause})" if isinstance(cause, msgspec.ValidationError) else ""
    what = f"sent {what} that is not what was asked for"
    return _error(RemoteError, endpoint, what, _text(data), advice=advice)


def frame_too_large(endpoint: Endpoint) -> RemoteError:
    return too_large(endpoint.url, f"A frame from {endpoint.url}", endpoint.max_bytes)


def unreachable(endpoint: Endpoint, cause: object) -> RemoteError:
    return _error(RemoteUnavailableError, endpoint, "could not be reached", str(cause) or None)


def lost(endpoint: Endpoint, cause: object) -> RemoteError:
    advice = "The request may have been carried out."
    what = "dropped the connection"
    return _error(ConnectionLostError, endpoint, what, str(cause) or None, advice=advice)


def _error(
    kind: type[RemoteError],
    endpoint: Endpoint,
    what: str,
    detail: Any,
    secrets: list[str] | None = None,
    advice: str = "",
) -> RemoteError:
    if kind is AgentNotFoundError:
        advice = "The agent may be missing, a draft or paused, or the base URL may be wrong."
    try:
        detail, advice = mask([detail, advice], secrets or endpoint.secrets)
        summary = _one_line(_summarize(detail)).rstrip(".")
    except RecursionError:
        detail = summary = "(too deeply nested to show)"
    message = f"{endpoint.url} {what}{': ' if summary else ''}{summary}. {_one_line(advice)}"
    return kind(message.rstrip(), detail=detail, url=endpoint.url)


def _detail(body: bytes | bytearray) -> Any:
    try:
        error = msgspec.json.decode(body, type=models.ErrorBody)
    except DECODE_ERRORS:
        return _text(body) or None
    if error.detail is not None:
        return error.detail
    return msgspec.to_builtins(error) or _text(body)


def _text(data: bytes | bytearray) -> str:
    return data[:_MAX_TEXT].decode(errors="replace")


def _summarize(detail: Any) -> str:
    if isinstance(detail, list):
        return "; ".join(map(_summarize, detail[:10]))
    if isinstance(detail, dict):
        if isinstance(location := detail.get("loc"), list):
            # Not `input`, which can echo the whole request.
            return f"{'.'.join(map(str, location))}: {detail.get('msg')}"
        if detail.get("timeout_seconds"):
            return f"the agent passed its own limit of {detail['timeout_seconds']} s"
        parts = [detail.get(key) for key in ("error", "message", "hint")]
        return ": ".join(_summarize(part).rstrip(".") for part in parts if part) or str(detail)
    text = "" if detail is None else str(detail)
    if text.lstrip().startswith("<"):
        title = _TITLE.search(text)
        return f"an HTML page ({title[1].strip()})" if title else "an HTML page"
    return text


def _one_line(text: str) -> str:
    """Short, and safe in a log or a terminal."""
    line = " ".join(text[:_MAX_TEXT].split())
    shown = "".join(char if char.isprintable() else "?" for char in line[:_MAX_SUMMARY])
    return shown + "…" * (len(line) > _MAX_SUMMARY)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    # OpenAI and Azure send this more exact form too.
    if _NUMBER.fullmatch(milliseconds := headers.get("retry-after-ms", "")):
        return float(milliseconds) / 1000
    if _NUMBER.fullmatch(header := headers.get("retry-after", "")):
        return float(header)
    try:
        return max(0.0, email.utils.parsedate_to_datetime(header).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
