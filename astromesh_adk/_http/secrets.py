"""Keeps keys out of errors and results."""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from astromesh_adk.exceptions import ConfigurationError

MASK = "***"

_SECRET_FIELD = re.compile(
    r"(?i).*((api|access|private|secret|subscription)[_-]?key|token|secret|passw(or)?d|cookie"
    r"|credentials?|authorization|webhook_url|connection_string)"
)
_PASSWORD_IN_URL = re.compile(
    r"[\w+.-]+://(?:[^/@\s]+@|[^/@\s:]*:[^@\s]+@"  # a password may hold a slash
    r"|[^?\s]*\?(?=\S*(?i:key|password|secret|sig|token)=))\S+"
)
_IDENTIFYING = ("base_url", "endpoint", "model", "name", "provider", "source", "type", "url")
_PLACEHOLDER = re.compile(r"<hidden: .+>")

Path = tuple[str, ...]


def mask(value: Any, secrets: Iterable[str]) -> Any:
    """A copy of a JSON value in which no text holds one of the secrets."""
    # A short secret is masked only as a whole word, or the key "k" would garble every message.
    patterns = [
        re.escape(secret) if len(secret) >= 8 else rf"(?<!\w){re.escape(secret)}(?!\w)"
        for secret in sorted(filter(None, secrets), key=len, reverse=True)
    ]
    if not patterns:
        return value
    pattern = re.compile("|".join(patterns))
    return _map_text(value, lambda text, _: pattern.sub(MASK, text))


def secrets_in(body: Any) -> dict[Path, str]:
    """The credentials in a request body or a manifest, by where they stand."""
    found = {}

    def note(text: str, path: Path) -> str:
        named = path and (path[0] == "connections" or _SECRET_FIELD.fullmatch(path[-1]))
        in_headers = len(path) > 1 and path[-2].lower().endswith("headers")
        if (named or in_headers or _PASSWORD_IN_URL.fullmatch(text)) and not text.startswith("${"):
            found[path] = text
        return text

    _map_text(body, note)
    return found


def hide_secrets(manifest: dict[str, Any]) -> dict[str, Any]:
    """Puts a placeholder, which `restore_secrets` undoes, in place of each credential."""
    placeholders = _placeholders(manifest)
    return dict(_map_text(manifest, lambda text, path: placeholders.get(path, text)))


def restore_secrets(manifest: dict[str, Any], stored: dict[str, Any] | None) -> dict[str, Any]:
    secrets = secrets_in(stored)
    known = {placeholder: secrets[path] for path, placeholder in _placeholders(stored).items()}

    def restore(text: str, path: Path) -> str:
        if _PLACEHOLDER.fullmatch(text) and text not in known:
            raise ConfigurationError(
                f"{'.'.join(path)} is {text}, and the node stores no such value under this name: "
                "set it, or refer to a variable with api_key_env"
            )
        return known.get(text, text)

    return dict(_map_text(manifest, restore))


def _placeholders(manifest: Any) -> dict[Path, str]:
    """Each names what its secret is for, not its place in a list, which an edit may change."""
    secrets = secrets_in(manifest)
    placeholders = {}
    seen: Counter[str] = Counter()
    for path in secrets:
        owner = manifest
        for key in path[:-1]:
            owner = owner[int(key) if isinstance(owner, list) else key]
        public = [key for key in _IDENTIFYING if (*path[:-1], key) not in secrets]
        identity = [owner.get(key) for key in public] if isinstance(owner, dict) else []
        purpose = repr([[key for key in path if not key.isdigit()], identity])
        seen[purpose] += 1
        placeholders[path] = f"<hidden: {zlib.crc32(purpose.encode()):08x}-{seen[purpose]}>"
    return placeholders


def _map_text(value: Any, change: Callable[[str, Path], str], path: Path = ()) -> Any:
    if isinstance(value, str):
        return change(value, path)
    if isinstance(value, dict):
        return {key: _map_text(item, change, (*path, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_text(item, change, (*path, str(at))) for at, item in enumerate(value)]
    return value
