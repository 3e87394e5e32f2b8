"""Spans for an app that uses OpenTelemetry. In any other app, this imports and does nothing."""

import contextlib
import sys
from contextlib import AbstractContextManager
from typing import Any

_NO_SPAN = contextlib.nullcontext()


def is_tracing() -> bool:
    """Whether the app has set a tracer provider."""
    # Another thread may be halfway through importing it.
    get_provider = getattr(sys.modules.get("opentelemetry.trace"), "get_tracer_provider", None)
    return get_provider is not None and type(get_provider()).__name__ != "ProxyTracerProvider"


def is_recording() -> bool:
    """Whether the current span was sampled."""
    return is_tracing() and sys.modules["opentelemetry.trace"].get_current_span().is_recording()


def child_span(name: str, attributes: dict[str, Any]) -> AbstractContextManager[object]:
    """Mirrors a span of a local run's trace. `attributes` may grow until the block ends."""
    if not is_tracing():
        return _NO_SPAN
    from astromesh_adk._observer import spans

    return spans.live_span(name, attributes)


def trace_carrier() -> dict[str, str]:
    """Returns the W3C headers that name the current span, or an empty dict if there is none."""
    if not is_tracing():
        return {}
    from astromesh_adk._observer import spans

    return spans.carrier()


def tool_span(tool: str, carrier: dict[str, str] | None = None) -> AbstractContextManager[object]:
    """Traces a tool that runs outside a local run, under the span that `carrier` names."""
    if not is_tracing():
        return _NO_SPAN
    from astromesh_adk._observer import spans

    return spans.live_span("tool.call", {"tool": tool}, carrier)
