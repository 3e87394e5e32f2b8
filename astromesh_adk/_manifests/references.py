"""How agents name one another, as tools and as links of a chain."""

import graphlib
from collections.abc import Collection, Iterator, Mapping, Sequence

from astromesh_adk._core import shapes
from astromesh_adk._core.shapes import Problem
from astromesh_adk._manifests.check import CheckedManifest, part
from astromesh_adk._manifests.sources import Manifest
from astromesh_adk.exceptions import ConfigurationError

_DEFAULT_CHAIN_DEPTH = 5


def sub_agents(manifest: Manifest) -> dict[str, str]:
    """Returns the agents that this one has as tools, by the path that names each."""
    return {
        f"spec.tools[{index}].agent": name
        for index, tool in enumerate(part(manifest, list, "spec", "tools"))
        if (name := part(tool, str, "agent")) and tool.get("type") == "agent"
    }


def links(manifest: Manifest) -> dict[str, str]:
    """Returns the agents in this one's chain, by the path that names each."""
    return {
        f"spec.chain.on_complete[{index}].agent": name
        for index, link in enumerate(part(manifest, list, "spec", "chain", "on_complete"))
        if (name := part(link, str, "agent"))
    }


def named_agents(manifest: Manifest) -> list[str]:
    return [*sub_agents(manifest).values(), *links(manifest).values()]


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
    chains = {name: list(links(content).values()) for name, content in everyone.items()}
    depths: dict[str, int] = {}
    for name in _sorted(chains, "in their chains"):
        depths[name] = max((depths[link] + 1 for link in chains.get(name, ())), default=0)
        limit = part(everyone.get(name), int, "spec", "chain", "max_depth") or _DEFAULT_CHAIN_DEPTH
        if depths[name] > limit:
            raise ConfigurationError(
                f"The chain of {name!r} would be {depths[name]} links deep, and a node cannot "
                f"start if that is over its spec.chain.max_depth of {limit}."
            )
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
        ring = " -> ".join(reversed(error.args[1]))
        raise ConfigurationError(
            f"These agents name each other {how}, and a node that holds such a ring cannot start: "
            f"{ring}"
        ) from None
