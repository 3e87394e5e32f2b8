"""A manifest from the user, as a mapping or a YAML file, read and checked."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from astromesh_adk._core.checks import path_segment
from astromesh_adk._core.extras import needs_extra
from astromesh_adk._core.json import snapshot
from astromesh_adk.exceptions import ConfigurationError

Manifest: TypeAlias = dict[str, Any]
ManifestSource: TypeAlias = Mapping[str, Any] | str | os.PathLike[str]


def read_manifest(source: ManifestSource) -> Manifest:
    """A plain copy of a mapping or of a YAML file's content."""
    if isinstance(source, str | os.PathLike):
        where, content = os.fspath(source), _load_yaml(Path(source))
    else:
        where, content = "the manifest", source
    if not isinstance(content, Mapping):
        raise ConfigurationError(f"{where} must be a mapping with metadata and spec")
    return snapshot(content, where)


def read_agent_manifest(source: ManifestSource) -> tuple[str, Manifest]:
    """The agent's name and manifest. The node would store one without a name or spec."""
    manifest = read_manifest(source)
    where = "the manifest" if isinstance(source, Mapping) else os.fspath(source)
    match manifest:
        case {"kind": kind} if str(kind).lower() != "agent":
            raise ConfigurationError(f"{where} has kind {kind!r}, not 'Agent'")
        case {"metadata": {"name": name}, "spec": dict()}:
            if ".." in path_segment(name, f"metadata.name in {where}"):
                raise ConfigurationError(f"metadata.name in {where} cannot hold '..'")
            return name, manifest
    raise ConfigurationError(f"{where} needs metadata.name and spec")


def _load_yaml(path: Path) -> Any:
    with needs_extra("cli", "Reading a YAML file"):
        import yaml
    try:
        data = path.read_bytes()
        for document in yaml.compose_all(data, yaml.SafeLoader):
            _refuse_repeated_keys(document, set())
        documents = [document for document in yaml.safe_load_all(data) if document is not None]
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
    if len(documents) > 1:
        raise ConfigurationError(f"{path} holds {len(documents)} manifests: give each its own file")
    return documents[0] if documents else None


def _refuse_repeated_keys(node: Any, visited: set[int]) -> None:
    """YAML keeps the last one, which could drop a block of guardrails unseen."""
    if node.id == "scalar" or id(node) in visited:
        return
    visited.add(id(node))
    keys = set()
    for child in node.value:
        if node.id == "mapping":
            key, child = child
            if key.id == "scalar" and key.value in keys:
                raise ValueError(f"line {key.start_mark.line + 1}: {key.value} is given twice")
            keys.add(str(key.value))
        _refuse_repeated_keys(child, visited)
