"""Users' values as JSON. What JSON cannot carry is refused by name, never changed."""

import functools
import json
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

import msgspec

from astromesh_adk._core.checks import is_lazy_text
from astromesh_adk.exceptions import ConfigurationError

# What decoding or converting untrusted input can raise.
DECODE_ERRORS = (msgspec.DecodeError, ValueError, RecursionError)
ENCODE_ERRORS = (TypeError, ValueError, RecursionError)

# msgspec would write NaN as null and bytes as base64; the standard encoder refuses both.
_strict_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


def simplify(value: object) -> Any:
    """The hook for the types that msgspec does not know."""
    if isinstance(value, str):
        return str.__str__(value)  # str() would return a subclass, such as SafeString, as it is
    if isinstance(value, PurePath) or is_lazy_text(value):
        return str(value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    raise TypeError(f"JSON cannot carry a value of type {type(value).__name__}")


def to_plain(value: object) -> Any:
    """A deep copy of `value` that is made of built-in types."""
    return msgspec.to_builtins(
        value, enc_hook=simplify, str_keys=True, builtin_types=(bytes, bytearray, memoryview)
    )


def encode(value: object, name: str = "") -> bytes:
    try:
        return _strict_json(to_plain(value)).encode()
    except RecursionError:
        raise ConfigurationError(f"{name or 'the request'} is circular or too deep") from None
    except (TypeError, ValueError) as error:
        reason = _reason(error)
    # Encoding each part again finds the innermost one that is at fault.
    for part_name, part in _parts(value, name):
        encode(part, part_name)
    raise ConfigurationError(f"{name or 'the request'} cannot be sent: {reason}")


def snapshot(value: Mapping[str, Any], name: str) -> dict[str, Any]:
    """A deep copy, as the node will read it."""
    return msgspec.json.decode(encode(value, name), type=dict[str, Any])


class EncodedMapping(Mapping[str, Any]):
    """A snapshot that stays JSON, ready to be sent, unless something reads it."""

    def __init__(self, value: Mapping[str, Any], name: str) -> None:
        self.encoded = encode(value, name)

    @functools.cached_property
    def _decoded(self) -> dict[str, Any]:
        return msgspec.json.decode(self.encoded, type=dict[str, Any])

    def __getitem__(self, key: str) -> Any:
        return self._decoded[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._decoded)

    def __len__(self) -> int:
        return len(self._decoded)

    def __bool__(self) -> bool:
        return self.encoded != b"{}"


def encode_body(body: Any) -> bytes:
    """Encodes a request's body, in which a run's `context` may be JSON already."""
    context = getattr(body, "context", None)
    # Whoever has read it may have changed a list inside.
    if type(context) is not EncodedMapping or "_decoded" in vars(context):
        return encode(body)
    rest = encode(msgspec.structs.replace(body, context=None))
    return b'%b,"context":%b}' % (rest[:-1], context.encoded)


def _reason(error: Exception) -> str:
    if isinstance(error, UnicodeEncodeError):
        return "it holds a lone surrogate"
    return "JSON cannot carry NaN or infinity" if "Out of range" in str(error) else str(error)


def _parts(value: object, name: str) -> list[tuple[str, object]]:
    if isinstance(value, Mapping):
        return [(f"{name}[{key!r}]" if name else str(key), item) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return [(f"{name}[{index}]", item) for index, item in enumerate(value)]
    fields = getattr(value, "__struct_fields__", None) or getattr(value, "__dataclass_fields__", ())
    return [(f"{name}.{field}".lstrip("."), getattr(value, field)) for field in fields]
