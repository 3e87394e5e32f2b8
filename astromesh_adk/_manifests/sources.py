"""Reads a manifest from a mapping or a YAML file, within the limits on its size."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from astromesh_adk._core.extras import needs_extra
from astromesh_adk._core.json import snapshot
from astromesh_adk.exceptions import ConfigurationError

Manifest: TypeAlias = dict[str, Any]
"""The description of an agent that a node stores, as in a `*.agent.yaml` file."""
ManifestSource: TypeAlias = Mapping[str, Any] | str | os.PathLike[str]
"""A manifest, or the path of a YAML file that holds one."""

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


def part(value: Any, kind: type, *keys: str) -> Any:
    """Returns what stands under these keys if it is of that kind, or else an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, kind) else kind()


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
            _check_keys(node := loader.get_node(), path, set())
            if (document := loader.construct_document(node)) is not None:
                documents.append(document)
    except ConfigurationError:
        raise
    except OSError as error:
        raise ConfigurationError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        # Not str(error): it quotes the line, which may hold a key.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ConfigurationError(f"{path}, line {line}: {_explain(error.problem)}") from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise ConfigurationError(f"{path}, line {line}: not UTF-8 text ({error.reason})") from None
    except RecursionError:
        raise _too_large(str(path)) from None
    except (AttributeError, LookupError, ValueError):  # PyYAML's own message quotes the value
        raise ConfigurationError(
            f"{path} has a date or number that is not valid, or a value that does not fit its !!tag"
        ) from None
    if len(documents) > 1:
        raise ConfigurationError(f"{path} holds {len(documents)} manifests: give each its own file")
    return documents[0] if documents else None


def _explain(problem: str | None) -> str:
    """Rewords those of PyYAML's messages that hide the cause, or could quote a password."""
    if re.search("undefined (alias|tag)|constructor for the tag", problem or ""):
        return "a value starts with * or !, and is no known alias or tag. Put it in quotes."
    if "cannot start any token" in (problem or ""):
        return "YAML allows no tab as indentation, and no @, % or ` at the start of a value."
    if problem == "second occurrence":
        return "this anchor has been defined before."
    return str(problem)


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


def _check_keys(node: Any, file: Path, visited: set[int]) -> None:
    """Of a repeated key, YAML keeps only the last, which could drop a block of guardrails."""
    if node.id == "scalar" or id(node) in visited:
        return
    visited.add(id(node))
    keys = set()
    for child in node.value:
        if node.id == "mapping":
            key, child = child
            if key.id == "scalar":
                place = f"{file}, line {key.start_mark.line + 1}: {key.value}"
                if key.value in keys:
                    raise ConfigurationError(f"{place} is given twice")
                if key.tag.endswith(":bool"):
                    raise ConfigurationError(f"{place} means true or false: put it in quotes")
                keys.add(key.value)
        _check_keys(child, file, visited)
