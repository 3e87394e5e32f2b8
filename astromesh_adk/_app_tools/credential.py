"""The signed text with which a node proves, to the tool endpoint, whose run it is serving."""

import base64
import hmac
import time
from collections.abc import Iterable
from typing import Any, Literal

import msgspec

from astromesh_adk._core.json import DECODE_ERRORS, encode
from astromesh_adk._store.choice import django_settings
from astromesh_adk.exceptions import ConfigurationError

MAX_CONTEXT_BYTES = 4096
LONGEST_LIFE = 24 * 3600  # for a run with no timeout
# As base64, this stays under the 8 kB that gunicorn and nginx allow for one header.
_MAX_CLAIMS_BYTES = 5400
_PURPOSE = b"astromesh_adk tool credential 1:"


class Claims(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What a credential says.

    Attributes:
        run: A random id, which names the run's keys in the store.
        agent: The one agent whose tools it opens.
        context: As `typed_json` packs it.
        expires: In seconds since the epoch.
        query: None if it is too long for a header, and waits in the store.
        live: Whether a stream is waiting to hear of each call.
        trace: The W3C headers of the run's span.
    """

    run: str
    agent: str
    session: str
    origin: Literal["human", "agent"]
    context: dict[str, Any]
    expires: float
    query: str | None = None
    live: bool = False
    trace: dict[str, str] = {}

    def seconds_left(self) -> float:
        return self.expires - time.time()


def fitted(claims: Claims) -> Claims:
    """Returns the claims, without the query if a header has no room for it.

    Raises:
        ConfigurationError: The context or the session id is too long.
    """
    if (size := len(encode(claims.context, "context"))) > MAX_CONTEXT_BYTES:
        raise ConfigurationError(
            f"context is {size:,} bytes as JSON, and at most {MAX_CONTEXT_BYTES:,} can travel to "
            "the app's tools. Pass ids, and let the tools look up the rest."
        )
    for candidate in (claims, msgspec.structs.replace(claims, query=None)):
        if len(msgspec.json.encode(candidate)) <= _MAX_CLAIMS_BYTES:
            return candidate
    raise ConfigurationError("session_id is too long to travel to the app's tools")


def sign(claims: Claims, secret: str) -> str:
    payload = _to_base64(msgspec.json.encode(claims))
    return f"{payload}.{_signature(payload, secret)}"


def verify(credential: str, secrets: Iterable[str]) -> Claims | None:
    """Returns the claims, or None unless one of the secrets signed them and they still hold."""
    payload, _, signature = credential.partition(".")
    if not credential.isascii():
        return None
    for secret in secrets:
        if hmac.compare_digest(signature, _signature(payload, secret)):
            try:
                claims = msgspec.json.decode(base64.urlsafe_b64decode(f"{payload}=="), type=Claims)
            except DECODE_ERRORS:
                return None
            return claims if claims.seconds_left() > 0 else None
    return None


def secrets_for(tools_secret: str | None) -> list[str]:
    """Returns the secret that signs, and then any earlier ones that are still accepted."""
    if tools_secret:
        return [tools_secret]
    if (settings := django_settings()) is None:
        return []
    from django.core.exceptions import ImproperlyConfigured
    from django.utils.crypto import salted_hmac

    try:
        keys = [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]
    except ImproperlyConfigured:  # it is empty
        return []
    return [salted_hmac(_PURPOSE, "", key, algorithm="sha256").hexdigest() for key in keys]


def _signature(payload: str, secret: str) -> str:
    return _to_base64(hmac.digest(secret.encode(), _PURPOSE + payload.encode(), "sha256"))


def _to_base64(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()
