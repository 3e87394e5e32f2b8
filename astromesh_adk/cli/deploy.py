"""`deploy`, and the reading of its files, which `doctor` shares."""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from astromesh_adk._agent.definition import AgentTool, Definition, tools_of
from astromesh_adk._agent.targets import require_endpoint
from astromesh_adk._app_tools.address import HOW_TO_SET_ADDRESS
from astromesh_adk._app_tools.tree import members_of
from astromesh_adk._core.checks import check_timeout
from astromesh_adk._core.endpoint import Endpoint, clean_url
from astromesh_adk._manifests.changes import Change
from astromesh_adk._manifests.check import CheckedManifest, check_content, check_manifest
from astromesh_adk._manifests.definitions import check_definition
from astromesh_adk._manifests.deploy_sync import Deployer
from astromesh_adk._manifests.references import in_deploy_order
from astromesh_adk._manifests.sources import load_yaml, plain_manifest
from astromesh_adk.cli.targets import agent_in_file, use_node
from astromesh_adk.cli.terminal import as_line, as_text
from astromesh_adk.exceptions import ADKError, ConfigurationError

# What else a node's config folder holds.
_OTHER_KINDS = (
    *("AgentTemplate", "CentinelaBindings", "Eval", "Integration"),
    *("ProviderConfig", "RAGPipeline", "RuntimeConfig", "Workflow"),
)
_FLAGS = {
    "name it in unchecked=[...]": "pass --unchecked PATH",
    "drop_python_tools=True": "--drop-python-tools",
    "drop_handlers=True": "--drop-handlers",
    HOW_TO_SET_ADDRESS: "Pass --tools-url with the address at which your app serves them.",
}


class Given(NamedTuple):
    """A manifest from the command line, and the node that its definition is bound to."""

    manifest: CheckedManifest
    bound: Endpoint | None


def deploy(options: argparse.Namespace) -> int:
    if not (given := read_files(options)):
        return 1
    if options.check:
        for manifest in in_deploy_order([entry.manifest for entry in given], {}):
            print(as_line(f"{manifest.name}: ok"))
        return 0
    planned = plan(given, options)
    for index, (deployer, change) in enumerate(planned):
        if options.dry_run:
            tense = "" if change.outcome == "unchanged" else "would be "
            print(as_line(f"{change.name}: {tense}{change.outcome}"))
            show_diff(change)
            continue
        try:
            if change.outcome != "unchanged":
                deployer.carry_out(change)
        except ADKError as error:
            left = len(planned) - index - 1
            error.add_note(f"(The deploy stopped at {change.name}, with {left} more not sent.)")
            raise
        print(as_line(f"{change.name}: {change.outcome}"), flush=True)
    return 0


def plan(given: list[Given], options: argparse.Namespace) -> list[tuple[Deployer, Change]]:
    """Compares every manifest with its node, and sends none."""
    # What was typed wins over what a file says.
    nodes = [None if options.url else entry.bound for entry in given]
    use_node(options, required=None in nodes)
    by_url: defaultdict[str, list[CheckedManifest]] = defaultdict(list)
    deployers = {}
    for entry, endpoint in zip(given, map(require_endpoint, nodes), strict=True):
        by_url[endpoint.url].append(entry.manifest)
        deployers[endpoint.url] = Deployer(endpoint, check_timeout(options.timeout))
    return [
        (deployers[url], change)
        for url, manifests in by_url.items()
        for change in deployers[url].plan(manifests)
    ]


def show_diff(change: Change) -> None:
    for line in change.diff() if change.outcome != "unchanged" else ():
        print(f"  {as_text(line)}")


def read_files(options: argparse.Namespace) -> list[Given]:
    """Returns the checked manifests. If any file has a problem, it reports all and returns none."""
    modules: dict[Path, ModuleType] = {}
    given: list[Given] = []
    failed = False
    for file, in_folder in _expand_folders(options.files):
        try:
            given += _read(file, in_folder, options, modules)
        except ConfigurationError as error:
            failed = True
            message = str(error)
            for keyword, flag in _FLAGS.items():
                message = message.replace(keyword, flag)
            print("error:", "\n  ".join(map(as_line, message.split("\n  "))), file=sys.stderr)
    if not given and not failed:
        raise ConfigurationError(f"there is no agent's manifest in {', '.join(options.files)}")
    for flag in ("drop-python-tools", "drop-handlers", "templated"):
        if not modules and not failed and getattr(options, flag.replace("-", "_")):
            raise ConfigurationError(f"--{flag} is for file.py:agent")
    return [] if failed else given


def _expand_folders(files: list[str]) -> Iterator[tuple[str, bool]]:
    for file in files:
        if not (folder := Path(file)).is_dir():
            yield file, False
            continue
        for path in sorted(folder.rglob("*")):
            hidden = any(name.startswith(".") for name in path.relative_to(folder).parts)
            if path.suffix.lower() in (".yaml", ".yml") and not hidden:
                yield str(path), True


def _read(
    file: str, in_folder: bool, options: argparse.Namespace, modules: dict[Path, ModuleType]
) -> list[Given]:
    if in_folder:
        content = load_yaml(Path(file))
        if ".agent." not in Path(file).name.lower() and not _may_be_an_agent(content):
            print(as_line(f"{file}: skipped, as it is not an agent"), file=sys.stderr)
            return []
        return [Given(check_content(plain_manifest(content, file), file, options.unchecked), None)]
    if (agent := agent_in_file(file, modules)) is None:
        return [Given(check_manifest(file, options.unchecked), None)]
    return list(_definitions(agent, None, options, set()))


def _definitions(
    agent: Definition, bound: Endpoint | None, options: argparse.Namespace, seen: set[Definition]
) -> Iterator[Given]:
    """Yields an agent and its sub-agents, which go to the same node, or else a team's members."""
    seen.add(agent)
    bound = agent._bound or bound
    if not (below := members_of(agent)):
        tools_url = bound.tools_url if bound else None
        if options.tools_url:
            tools_url = clean_url(options.tools_url, "--tools-url")
        settings = options.drop_python_tools, options.templated, options.unchecked
        yield Given(check_definition(agent, *settings, options.drop_handlers, tools_url), bound)
        below = [tool.agent for tool in tools_of(agent) if isinstance(tool, AgentTool)]
    for other in below:
        # An agent with no model is only a handle for one that is on the node already.
        if other not in seen and (other.model or members_of(other)):
            yield from _definitions(other, bound, options, seen)


def _may_be_an_agent(content: Any) -> bool:
    """A misspelt or missing `kind` must lead to an error, not to a skipped file."""
    return (
        isinstance(content, dict)
        and content.get("kind") not in _OTHER_KINDS
        and any(key in content for key in ("kind", "metadata", "spec"))
    )
