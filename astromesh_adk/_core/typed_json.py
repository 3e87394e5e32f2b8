"""A run's context as JSON that keeps its types, for a tool that runs later or in another process.

A value that JSON would change becomes `{"$type": name, "value": ...}`. Pending calls are stored in
this form, so later releases have to keep reading it.
"""

import pkgutil
from collections.abc import Mapping
from datetime import datetime
from pathlib import PurePath
from typing import Any
from zoneinfo import ZoneInfo

import msgspec

from astromesh_adk._core.json import encode
from astromesh_adk.exceptions import ConfigurationError

_TYPE = "$type"
_CONTAINERS = {kind.__name__: kind for kind in (dict, tuple, set, frozenset)}


def pack(context: Mapping[str, Any]) -> dict[str, Any]:
    """Returns plain JSON values, from which `unpack` makes an equal context of the same types.

    Raises:
        ConfigurationError: A value would not come back as it is.
    """
    encode(context, "context")  # which names whatever JSON cannot carry at all
    packed: dict[str, Any] = _pack(context, "context")
    return packed


def unpack(packed: Any) -> Any:
    """Returns a new copy of what was packed.

    Raises:
        ConfigurationError: A value's class is missing from this process, or has changed.
    """
    if isinstance(packed, list):
        return list(map(unpack, packed))
    if not isinstance(packed, dict):
        return packed
    if _TYPE not in packed:
        return {key: unpack(item) for key, item in packed.items()}
    if (name := packed[_TYPE]) in _CONTAINERS:
        return _CONTAINERS[name](unpack(packed["value"]))
    try:
        value = msgspec.convert(packed["value"], pkgutil.resolve_name(name), dec_hook=_build)
        return value.astimezone(ZoneInfo(packed["zone"])) if "zone" in packed else value
    except Exception as error:  # an import and a validator can raise anything
        raise ConfigurationError(f"The context's {name} cannot be rebuilt here") from error


def copied(value: Any) -> Any:
    """Copies the containers at any depth. `copy.deepcopy` would refuse a read-only mapping."""
    if isinstance(value, Mapping):
        return {key: copied(item) for key, item in dict(value).items()}
    if isinstance(value, list):
        return list(map(copied, value))
    return type(value)(map(copied, value)) if type(value) in _CONTAINERS.values() else value


def _pack(value: Any, name: str) -> Any:
    kind = type(value)
    if isinstance(value, Mapping):
        value = dict(value)
        if _TYPE not in value and all(type(key) is str for key in value):
            return {key: _pack(item, f"{name}[{key!r}]") for key, item in value.items()}
        return {_TYPE: "dict", "value": _pack(list(map(list, value.items())), name)}
    if isinstance(value, list):
        return [_pack(item, f"{name}[{index}]") for index, item in enumerate(value)]
    if kind in _CONTAINERS.values():
        return {_TYPE: kind.__name__, "value": _pack(list(value), name)}
    plain = msgspec.json.decode(encode(value, name))
    if kind is type(plain):
        return plain
    packed = {_TYPE: f"{kind.__module__}:{kind.__qualname__}", "value": plain}
    if isinstance(value, datetime) and (zone := getattr(value.tzinfo, "key", None)):
        packed["zone"] = zone
    try:
        if unpack(packed) == value:
            return packed
    except ConfigurationError:
        if plain == value:  # such as Django's lazy and safe strings
            return plain
    raise ConfigurationError(
        f"{name} would not reach a tool as the same {kind.__name__}. Pass an id, or use a class "
        "that can be imported and has a type for each field."
    )


def _build(kind: Any, value: Any) -> Any:
    """The hook for the types that msgspec does not know."""
    return kind(value) if issubclass(kind, PurePath) else kind.model_validate(value)
