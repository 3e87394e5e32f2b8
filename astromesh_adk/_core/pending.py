"""What every kind of pending call shares: a tool's, the node's gate's, a team's and a chat's."""

import hashlib
from typing import TypeVar

import msgspec

from astromesh_adk._core.json import DECODE_ERRORS
from astromesh_adk.exceptions import ConfigurationError

_VERSION = 1


class NotPendingError(ConfigurationError):
    """This session has no such call waiting."""


class Stored(msgspec.Struct, kw_only=True):
    """A record that can outlive a deploy of the app, so that a later release has to read it.

    Add fields only with defaults. For any other change, raise `_VERSION` and keep reading the
    earlier versions, of which `tests/store/formats` has samples.
    """

    version: int = _VERSION


_S = TypeVar("_S", bound=Stored)


def read_stored(stored: bytes, kind: type[_S]) -> _S:
    try:
        if (version := msgspec.json.decode(stored, type=Stored).version) <= _VERSION:
            return msgspec.json.decode(stored, type=kind)
        reason = f"a later release of astromesh_adk stored it, in format {version}"
    except DECODE_ERRORS as error:
        reason = str(error)
    raise ConfigurationError(f"The pending call cannot be read, and nothing ran: {reason}")


def store_key(kind: str, *parts: str | None) -> str:
    """Returns the key of a stored record. Records outlive a release, so this must not change."""
    return f"{kind}:{hashlib.sha256(ascii(list(parts)).encode()).hexdigest()}"
