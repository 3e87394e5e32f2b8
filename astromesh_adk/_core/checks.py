"""Checks of plain arguments. Each error names the argument."""

import sys

from astromesh_adk.exceptions import ConfigurationError


def require_text(value: object, name: str) -> str:
    if type(value) is not str:
        if not isinstance(value, str) and not is_lazy_text(value):
            raise ConfigurationError(f"{name} must be text, not {type(value).__name__}")
        value = str.__str__(value if isinstance(value, str) else str(value))
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            raise ConfigurationError(f"{name} cannot be sent: it holds a lone surrogate") from None
    return value


def is_lazy_text(value: object) -> bool:
    django = sys.modules.get("django.utils.functional")
    return django is not None and isinstance(value, django.Promise)


def path_segment(value: object, name: str) -> str:
    """The node decodes %2F before routing and dots collapse, so these would reach other routes."""
    text = require_text(value, name)
    if text in ("", ".", "..") or "/" in text:
        raise ConfigurationError(f"{name} cannot be empty, '.' or '..', or hold '/': got {text!r}")
    return text


def require_positive(value: int, name: str) -> None:
    if type(value) is not int or value < 1:
        raise ConfigurationError(f"{name} must be a whole number above 0, not {value!r}")


def check_timeout(seconds: float | None, name: str = "timeout") -> float | None:
    if seconds is not None and (type(seconds) not in (int, float) or not seconds > 0):
        raise ConfigurationError(f"{name} must be seconds above 0, or None: got {seconds!r}")
    return seconds
