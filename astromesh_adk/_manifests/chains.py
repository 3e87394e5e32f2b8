"""What a node needs of `spec.chain`, in one manifest and across all of its agents."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from astromesh_adk._core import shapes
from astromesh_adk._core.shapes import Fields, Problem, list_of, one_of
from astromesh_adk._manifests import values
from astromesh_adk._manifests.sources import Manifest, part
from astromesh_adk.exceptions import ConfigurationError

_DEFAULT_DEPTH = 5


def _links_agree(chain: dict[str, Any], path: str) -> Iterator[Problem]:
    """A chain that breaks one of these rules keeps the whole node from starting."""
    links = chain["on_complete"]
    defaults = [index for index, link in enumerate(links) if link.get("default")]
    for index in defaults:
        if index != defaults[0] or "when" in links[index]:
            advice = "Only one link can be the default, and it has no when."
            yield Problem(f"{path}.on_complete[{index}].default", f"is not allowed. {advice}")
    agents = [link["agent"] for link in links]
    for index, link in enumerate(links):
        here = f"{path}.on_complete[{index}]"
        if chain.get("mode") == "parallel":
            if any(f"steps.{agent}" in link.get("when", "") for agent in agents):
                yield Problem(f"{here}.when", "reads a link that runs in parallel.")
        elif link["agent"] in agents[:index]:
            yield Problem(f"{here}.agent", "is in this chain already: join the two conditions.")


_LINK = Fields(
    {
        "agent": shapes.word,
        "when": shapes.all_of(
            shapes.matching(r".*\{[{%].*", "a template, such as '{{ output.data.score > 7 }}'"),
            values.template,
        ),
        "input": values.template,
        "default": shapes.flag,
        "retry": Fields(
            {
                "max_attempts": shapes.count,
                "backoff": one_of("fixed", "exponential"),
                "initial_delay_seconds": shapes.number,
            }
        ),
        "timeout_seconds": shapes.seconds,
        # The name of a step to jump to has the form HEAD__LINK.
        "on_error": shapes.matching("continue|fail|.+__.+", "continue, fail or a step's name"),
    },
    ["agent"],
)
CHAIN = Fields(
    {
        "mode": one_of("sequential", "parallel"),
        "max_depth": shapes.count,
        "on_complete": list_of(_LINK, filled=True),
    },
    ["on_complete"],
    rule=_links_agree,
)


def links(manifest: Manifest | None) -> dict[str, str]:
    """Returns the agents in this one's chain, by the path that names each."""
    return {
        f"spec.chain.on_complete[{index}].agent": name
        for index, link in enumerate(part(manifest, list, "spec", "chain", "on_complete"))
        if (name := part(link, str, "agent"))
    }


def name_problems(manifest: Manifest) -> Iterator[Problem]:
    """The node turns `output.` into `steps.NAME.output.` for Jinja to read.

    Jinja takes a hyphen in that name for a minus, and a name such as `items` for a dict's method.
    """
    name = manifest["metadata"]["name"]
    if _reads_output(manifest) and (not name.isidentifier() or hasattr({}, name)):
        advice = "Give the agent another name, of letters, digits and _ only."
        yield Problem("spec.chain", f"could not read the output of {name!r}. {advice}")


def nesting_problems(manifest: Manifest, everyone: Mapping[str, Manifest]) -> Iterator[Problem]:
    """The node keeps a link's output under another name than the one that its chain looks for."""
    for path, name in links(manifest).items():
        if _reads_output(everyone.get(name)):
            yield Problem(
                path,
                f"is {name!r}, whose own chain cannot read its output when it runs as a link. "
                "Give each link of that chain an input and a when that do not use output.",
            )


def refuse_unloadable(links_first: Iterable[str], everyone: Mapping[str, Manifest]) -> None:
    """Refuses chains that are too deep, or that lead to one chain in two ways."""
    depths: dict[str, int] = {}
    chains_below: dict[str, set[str]] = {}
    for name in links_first:
        own = links(everyone.get(name)).values()
        depths[name] = max((depths[link] + 1 for link in own), default=0)
        limit = part(everyone.get(name), int, "spec", "chain", "max_depth") or _DEFAULT_DEPTH
        if depths[name] > limit:
            raise ConfigurationError(
                f"The chain of {name!r} would be {depths[name]} links deep, and a node cannot "
                f"start if that is over its spec.chain.max_depth of {limit}."
            )
        chains_below[name] = {name} if own else set()
        for link in own:
            if twice := chains_below[name] & chains_below[link]:
                raise ConfigurationError(
                    f"The chain of {name!r} would lead to the chain of {min(twice)!r} twice, "
                    "and a node cannot start with that."
                )
            chains_below[name] |= chains_below[link]


def _reads_output(manifest: Manifest | None) -> bool:
    templates = [
        f"{part(link, str, 'input') or '{{ output.answer }}'} {part(link, str, 'when')}"
        for link in part(manifest, list, "spec", "chain", "on_complete")
    ]
    return any(re.search(r"\{[{%][^}]*\boutput\.", text) for text in templates)
