"""What every kind of pending call shares: a tool's, the node's gate's and a team's."""

import hashlib

from astromesh_adk.exceptions import ConfigurationError


class NotPendingError(ConfigurationError):
    """This session has no such call waiting."""


def store_key(kind: str, *parts: str | None) -> str:
    """Returns the key of a stored record. Records outlive a release, so this must not change."""
    return f"{kind}:{hashlib.sha256(ascii(list(parts)).encode()).hexdigest()}"
