"""Reads a manifest from a mapping or a YAML file, within the limits on its size."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from astromesh_adk._core.extras import needs_extra
from astromesh_adk._core.json import snapshot
from astromesh_adk.exceptions import ConfigurationError

Manifest: TypeAlias = dict[str, Any]
ManifestSource: TypeAlias = Mapping[str, Any] | str | os.PathLike[str]

_MAX_SIZE = 4 * 2**20
_MAX_VALUES = 200_000
_MAX_DEPTH = 64


def source_name(source: ManifestSource) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "the manifest"


def read_manifest(source: ManifestSource) -> Manifest:
    """Returns a plain copy of a mapping, or of a YAML file's content."""
    content = load_yaml(Path(source)) if isinstance(source, str | os.PathLike) else source
    return plain_manifest(content, source_name(source))


def plain_manifest(content: Any, name: str) -> Manifest:
    if not isinstance(content, Mapping):
        raise ConfigurationError(f"{name} must be a mapping with metadata and spec")
    _limit_content(content, name)
    return snapshot(content, name)


def load_yaml(path: Path) -> Any:
    """Returns the one document in a file, or None if it is empty."""
    with needs_extra("cli", "Reading a YAML file"):
        import yaml
    loader_class = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    documents = []
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_SIZE + 1)
        if len(data) > _MAX_SIZE:
            raise _too_large(str(path))
        _limit_events(yaml.parse(data, loader_class), str(path))
        loader: Any = loader_class(data)
        while loader.check_node():
            _refuse_repeated_keys(node := loader.get_node(), set())
            if (document := loader.construct_document(node)) is not None:
                documents.append(document)
    except ConfigurationError:
        raise
    except OSError as error:
        raise ConfigurationError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        # Not str(error): it quotes the line, which may hold a key.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ConfigurationError(f"{path}, line {line}: {error.problem}") from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise ConfigurationError(f"{path}, line {line}: not UTF-8 text ({error.reason})") from None
    except (ValueError, RecursionError) as error:  # such as the date 2027-13-01
        raise ConfigurationError(f"{path}, {error}") from None
    except (AttributeError, LookupError):  # what PyYAML raises for `!!bool maybe`
        raise ConfigurationError(f"{path} has a value that does not fit its !!tag") from None
    if len(documents) > 1:
        raise ConfigurationError(f"{path} holds {len(documents)} manifests: give each its own file")
    return documents[0] if documents else None


def _too_large(name: str) -> ConfigurationError:
    return ConfigurationError(
        f"{name} is over the limit for a manifest: {_MAX_SIZE // 2**20} MiB, {_MAX_VALUES:,} "
        f"values and {_MAX_DEPTH} levels, with every alias expanded"
    )


def _limit_events(events: Iterable[Any], name: str) -> None:
    """Counts the values before any is built, since loading expands merge keys and recurses."""
    import yaml

    total = 0
    sizes: dict[str, int] = {}
    unfinished: list[tuple[str, int]] = []
    for event in events:
        if isinstance(event, yaml.AliasEvent):
            total += sizes.get(event.anchor or "", 1)
        elif isinstance(event, yaml.ScalarEvent):
            total += 1
        elif isinstance(event, yaml.CollectionStartEvent):
            unfinished.append((event.anchor or "", total))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = unfinished.pop()
            sizes[anchor] = total - before
        if total > _MAX_VALUES or len(unfinished) > _MAX_DEPTH:
            raise _too_large(name)


def _limit_content(content: Mapping[str, Any], name: str) -> None:
    """A value that occurs many times is small in memory, but is copied each time in JSON."""
    values = characters = 0
    waiting: list[tuple[Any, int]] = [(content, 1)]
    while waiting:
        value, depth = waiting.pop()
        if isinstance(value, str):
            characters += len(value)
        elif isinstance(value, Mapping | list | tuple):
            inner = [*value, *value.values()] if isinstance(value, Mapping) else value
            values += len(inner)
            if values > _MAX_VALUES or depth > _MAX_DEPTH:
                raise _too_large(name)
            waiting += [(item, depth + 1) for item in inner]
    if characters > _MAX_SIZE:
        raise _too_large(name)


def _refuse_repeated_keys(node: Any, visited: set[int]) -> None:
    """YAML keeps the last one, which could drop a block of guardrails unseen."""
    if node.id == "scalar" or id(node) in visited:
        return
    visited.add(id(node))
    keys = set()
    for child in node.value:
        if node.id == "mapping":
            key, child = child
            if key.id == "scalar":
                if key.value in keys:
                    raise ValueError(f"line {key.start_mark.line + 1}: {key.value} is given twice")
                keys.add(key.value)
        _refuse_repeated_keys(child, visited)
