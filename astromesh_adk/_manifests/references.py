"""How agents name one another, as tools and as links of a chain."""

import graphlib
from collections.abc import Collection, Iterator, Mapping, Sequence

from astromesh_adk._core import shapes
from astromesh_adk._core.shapes import Problem
from astromesh_adk._manifests import chains
from astromesh_adk._manifests.check import CheckedManifest
from astromesh_adk._manifests.sources import Manifest, part
from astromesh_adk.exceptions import ConfigurationError


def sub_agents(manifest: Manifest) -> dict[str, str]:
    """Returns the agents that this one has as tools, by the path that names each."""
    return {
        f"spec.tools[{index}].agent": name
        for index, tool in enumerate(part(manifest, list, "spec", "tools"))
        if (name := part(tool, str, "agent")) and tool.get("type") == "agent"
    }


def named_agents(manifest: Manifest) -> list[str]:
    return [*sub_agents(manifest).values(), *chains.links(manifest).values()]


def in_deploy_order(
    manifests: Sequence[CheckedManifest], stored: Mapping[str, Manifest]
) -> list[CheckedManifest]:
    """Returns the manifests with sub-agents first, and refuses a set that would break a node.

    `stored` holds the manifests on the node that these lead to.
    """
    new: dict[str, CheckedManifest] = {}
    for manifest in manifests:
        first = new.setdefault(manifest.name, manifest)
        if first.content != manifest.content:
            raise ConfigurationError(
                f"{first.source} and {manifest.source} define {manifest.name!r} differently"
            )
    everyone = {**stored, **{name: manifest.content for name, manifest in new.items()}}
    linked = {name: list(chains.links(content).values()) for name, content in everyone.items()}
    chains.refuse_unloadable(_sorted(linked, "in their chains"), everyone)
    for manifest in new.values():
        manifest.refuse(chains.nesting_problems(manifest.content, everyone))
    tools = {name: list(sub_agents(content).values()) for name, content in everyone.items()}
    return [new[name] for name in _sorted(tools, "as tools") if name in new]


def missing_agents(named: Mapping[str, str], known: Collection[str]) -> Iterator[Problem]:
    for path, name in named.items():
        if name not in known:
            hint = shapes.nearest(name, known)
            advice = hint if hint.endswith("?") else "Deploy that agent first."
            yield Problem(path, f"is {name!r}, which is not on the node. {advice}")


def _sorted(graph: Mapping[str, list[str]], how: str) -> list[str]:
    try:
        return list(graphlib.TopologicalSorter(graph).static_order())
    except graphlib.CycleError as error:
        cycle = " -> ".join(reversed(error.args[1]))
        raise ConfigurationError(
            f"These agents name each other {how}, and a node cannot start with a cycle: {cycle}"
        ) from None
