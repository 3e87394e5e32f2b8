"""The options that `sse_response` and the chat endpoints share."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import attrs

from astromesh_adk._browser.protocols.ag_ui import AgUiEncoder
from astromesh_adk._browser.protocols.chunks import ChunkEncoder
from astromesh_adk._browser.protocols.encoder import Encoder
from astromesh_adk._browser.protocols.vercel import VercelEncoder
from astromesh_adk._core.checks import check_timeout
from astromesh_adk._core.results import RunResult
from astromesh_adk.exceptions import ConfigurationError

Protocol: TypeAlias = Literal["chunks", "vercel", "ag-ui"]
OnDisconnect: TypeAlias = Literal["finish", "cancel"]
OnResult: TypeAlias = Callable[[Any, RunResult[Any]], object]
OnError: TypeAlias = Callable[[Any, Exception], object]

DEFAULT_HEARTBEAT = 10.0
HEARTBEAT = b": keep-alive\n\n"

ENCODERS: dict[str, type[Encoder]] = {
    "chunks": ChunkEncoder,
    "vercel": VercelEncoder,
    "ag-ui": AgUiEncoder,
}
_HEADERS = {
    "Content-Type": "text/event-stream; charset=utf-8",
    "Cache-Control": "no-cache, no-store, no-transform",
    "X-Accel-Buffering": "no",
    # Compression middleware buffers a stream unless it finds this header already set.
    "Content-Encoding": "identity",
}


def check_function(function: object, name: str) -> None:
    if function is not None and not callable(function):
        raise ConfigurationError(f"{name} must be a function, not {type(function).__name__}")


@attrs.frozen
class ResponseOptions:
    protocol: Protocol
    on_result: OnResult | None
    on_error: OnError | None
    on_disconnect: OnDisconnect
    details: bool
    heartbeat: float | None

    def __attrs_post_init__(self) -> None:
        if self.protocol not in tuple(ENCODERS):
            raise ConfigurationError(
                f"protocol must be 'chunks', 'vercel' or 'ag-ui', not {self.protocol!r}"
            )
        if self.on_disconnect not in ("finish", "cancel"):
            raise ConfigurationError(
                f"on_disconnect must be 'finish' or 'cancel', not {self.on_disconnect!r}"
            )
        check_timeout(self.heartbeat, "heartbeat")
        check_function(self.on_result, "on_result")
        check_function(self.on_error, "on_error")

    @property
    def encoder(self) -> type[Encoder]:
        return ENCODERS[self.protocol]

    @property
    def headers(self) -> dict[str, str]:
        return _HEADERS | self.encoder.headers
