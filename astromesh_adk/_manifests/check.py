"""The check that every agent's manifest passes before anything is sent."""

import fnmatch
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import attrs

from astromesh_adk._core import shapes
from astromesh_adk._core.checks import path_segment
from astromesh_adk._core.shapes import Problem
from astromesh_adk._manifests import chains
from astromesh_adk._manifests.agent_shape import AGENT
from astromesh_adk._manifests.catalog import BUNDLE_TOOLS
from astromesh_adk._manifests.sources import (
    Manifest,
    ManifestSource,
    part,
    read_manifest,
    source_name,
)
from astromesh_adk._manifests.tool_shapes import function_names
from astromesh_adk.exceptions import ConfigurationError

_FOR_A_NEWER_NODE = "If your node is newer and reads a path, name it in unchecked=[...]."
_ROLES = ("planner", "reasoner", "summarizer", "supervisor", "synthesizer", "worker")
_DEFAULT_STAGES = ("analyze", "process", "synthesize")
# The node takes null for "not given" in these blocks, and fails on it in most others.
_MAY_BE_EMPTY = (
    *("chain", "guardrails", "knowledge", "output_schema"),
    *("permissions", "prefetch", "prompts", "skills"),
)
_NOT_IN_A_NAME = re.compile(r"\.\.|[\x00-\x1f\x7f-\x9f]")
_MAX_NAME_BYTES = 255 - len(".agent.yaml")  # the node saves the manifest under this name


@attrs.frozen
class CheckedManifest:
    """An agent's manifest that has passed the check.

    Attributes:
        name: The agent's name.
        content: The manifest.
        source: What to call it in a message.
        unchecked: The paths whose problems are passed over.
    """

    name: str
    content: Manifest = attrs.field(repr=False)
    source: str
    unchecked: tuple[str, ...]

    def refuse(self, problems: Iterable[Problem], advice: str = "") -> None:
        """Raises `ConfigurationError` for the problems outside the unchecked paths."""
        prefixes = tuple(path + mark for path in self.unchecked for mark in ".[")
        checked = (problem for problem in problems if not f"{problem.path}.".startswith(prefixes))
        shapes.refuse(checked, f"A node would not run {self.source} as written", advice)


def check_manifest(source: ManifestSource, unchecked: Sequence[str] = ()) -> CheckedManifest:
    """Reads an agent's manifest, and refuses what a node would ignore, misread or fail on."""
    return check_content(read_manifest(source), source_name(source), unchecked)


def check_content(content: Manifest, source: str, unchecked: Sequence[str]) -> CheckedManifest:
    paths = (unchecked,) if isinstance(unchecked, str) else tuple(unchecked)
    if not all(isinstance(path, str) for path in paths):
        raise ConfigurationError("unchecked takes paths, such as ['spec.new_key']")
    manifest = CheckedManifest(_name_of(content, source), content, source, paths)
    manifest.refuse(_problems(content), _FOR_A_NEWER_NODE)
    return manifest


def _name_of(content: Manifest, source: str) -> str:
    match content:
        case {"kind": kind} if str(kind).lower() != "agent":
            raise ConfigurationError(f"{source} has kind {kind!r}, not 'Agent'")
        case {"metadata": {"name": name}, "spec": dict()}:
            name = path_segment(name, f"metadata.name in {source}")
            if _NOT_IN_A_NAME.search(name) or len(name.encode()) > _MAX_NAME_BYTES:
                raise ConfigurationError(
                    f"metadata.name in {source} cannot hold '..' or a control character, or be "
                    f"over {_MAX_NAME_BYTES} bytes long"
                )
            return name
    raise ConfigurationError(f"{source} needs metadata.name and spec")


def _problems(content: Manifest) -> Iterator[Problem]:
    spec = {k: v for k, v in content["spec"].items() if v is not None or k not in _MAY_BE_EMPTY}
    # By convention, a top-level x- key only holds YAML anchors.
    top = {key: content[key] for key in content if not key.startswith("x-")}
    yield from AGENT(top | {"spec": spec}, "")
    # A part that is left unchecked can have any shape, so the checks below assume none.
    if "model" not in spec and "program" not in spec:
        yield Problem("spec.model", "is missing.")
    yield from _pattern_problems(spec)
    yield from _role_problems(spec)
    yield from _tool_name_problems(spec)
    yield from chains.name_problems(content)


def _pattern_problems(spec: dict[str, Any]) -> Iterator[Problem]:
    pattern = part(spec, dict, "orchestration").get("pattern")
    tools = [tool for tool in part(spec, list, "tools") if isinstance(tool, dict)]
    if "program" in spec and pattern != "glyph":
        yield Problem("spec.program", "needs orchestration.pattern: glyph.")
    if pattern in ("supervisor", "swarm") and all(tool.get("type") != "agent" for tool in tools):
        yield Problem(
            "spec.orchestration.pattern", f"is {pattern}, which needs an agent as a tool."
        )
    if spec.get("chain") and any(tool.get("confirm") for tool in tools):
        yield Problem("spec.chain", "cannot be combined with a tool that has confirm.")


def _role_problems(spec: dict[str, Any]) -> Iterator[Problem]:
    """The node gives a role that it cannot find the default model, without a word."""
    stages = part(spec, list, "orchestration", "stages") or _DEFAULT_STAGES
    asked_for = [*_ROLES, *(f"stage:{stage}" for stage in stages)]
    roles = part(spec, dict, "model", "roles")
    role_map = part(spec, dict, "orchestration", "role_map")
    for role, target in role_map.items():
        path = f"spec.orchestration.role_map.{role}"
        if role not in asked_for and role != "default":
            yield Problem(path, f"is not a role of any pattern. {shapes.nearest(role, asked_for)}")
        yield from shapes.one_of("default", *roles)(target, path)
    for role in roles:
        if role == "default" or (role not in asked_for and role not in role_map.values()):
            hint = shapes.nearest(role, asked_for)
            yield Problem(f"spec.model.roles.{role}", f"would never be used. {hint}")


def _tool_name_problems(spec: dict[str, Any]) -> Iterator[Problem]:
    names = set(BUNDLE_TOOLS if "bundle" in part(spec, dict, "knowledge") else ())
    for index, tool in enumerate(part(spec, list, "tools")):
        for name in function_names(tool):
            if name in names:
                yield Problem(f"spec.tools[{index}]", f"gives the agent a second tool {name!r}.")
            elif len(name) > 64:
                yield Problem(f"spec.tools[{index}]", f"makes {name!r}, over 64 characters long.")
            names.add(name)
    for key in ("allowed_actions", "denied_actions"):
        for index, pattern in enumerate(map(str, part(spec, list, "permissions", key))):
            if pattern not in names and not any(fnmatch.fnmatchcase(n, pattern) for n in names):
                hint = shapes.nearest(pattern, names)
                yield Problem(f"spec.permissions.{key}[{index}]", f"matches no tool. {hint}")
    for index, entry in enumerate(part(spec, list, "prefetch")):
        if (name := part(entry, str, "tool")) and name not in names:
            hint = shapes.nearest(name, names)
            yield Problem(f"spec.prefetch[{index}].tool", f"is not a tool of this agent. {hint}")
