"""Finds the node and the agent that the command line names."""

import argparse
import importlib.util
import os
import re
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from astromesh_adk._agent.targets import connect, endpoint_in_effect
from astromesh_adk._app_tools.address import tools_url
from astromesh_adk._app_tools.tree import agents_under, tool_owners
from astromesh_adk._core.endpoint import node_url
from astromesh_adk._core.shapes import nearest
from astromesh_adk.agents import Agent
from astromesh_adk.exceptions import ConfigurationError

_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")


def use_node(
    options: argparse.Namespace, agent: Agent[Any] | None = None, *, required: bool = True
) -> None:
    url = options.url or os.environ.get("ASTROMESH_URL")
    if url and not _is_connected_to(url):  # or the key and options that a file gave would be lost
        connect(options.url)
    if agent and options.url:
        agent.bind(None)  # what was typed wins over what the file says
    if required and not endpoint_in_effect(agent._bound if agent else None):
        raise ConfigurationError("no node is given: pass --url, or set ASTROMESH_URL")


def _is_connected_to(url: str) -> bool:
    endpoint = endpoint_in_effect()
    return endpoint is not None and endpoint.url == node_url(url)


def serve_tools_nearby(options: argparse.Namespace, agent: Agent[Any]) -> None:
    """Serves the Python tools that have no address, if their node is on this machine."""
    unserved = [
        member
        for member in agents_under([agent])
        if (endpoint := endpoint_in_effect(member._bound))
        and _LOOPBACK.fullmatch(urlsplit(endpoint.url).hostname or "")
        and not tools_url(member, endpoint)
        and tool_owners([member])
    ]
    if unserved:
        from astromesh_adk._app_tools.server import serve_tools

        options.resources.enter_context(serve_tools(*unserved))


def agent_in_file(target: str, modules: dict[Path, ModuleType] | None = None) -> Agent[Any] | None:
    """Returns the agent that `file.py:NAME` or `file.py` names, or None for any other target.

    `NAME` is a variable, a class or an agent's own name, and a file with one agent needs none.
    `modules` keeps the files that have been imported, so that none runs twice.
    """
    file, name = _file_and_name(target)
    if not file:
        return None
    path = Path(file).resolve()
    if not path.is_file():
        raise ConfigurationError(f"{file}: no such file")
    modules = {} if modules is None else modules
    try:
        module = modules[path] = modules.get(path) or _import_file(path)
        defined = _agents_in(module)
        named: Any = getattr(module, name, None)
        matches = [named] if _is_agent(named) else [a for a in defined if name in ("", a.name)]
        if len(matches) == 1:
            found: Agent[Any] = matches[0]() if isinstance(matches[0], type) else matches[0]
            return found
    except Exception as error:
        raise ConfigurationError(describe_failure(error, target)) from None
    if matches:
        variables = [key for key, value in vars(module).items() if any(value is a for a in matches)]
        raise ConfigurationError(
            f"{file} has several agents{f' named {name!r}' if name else ''}: write {file}:NAME "
            f"with one of {', '.join(variables)}"
        )
    hint = nearest(name, [agent.name for agent in defined])
    raise ConfigurationError(f"{file} has no agent{f' named {name!r}' if name else ''}. {hint}")


def _file_and_name(target: str) -> tuple[str, str]:
    if parts := re.fullmatch(r"(.*?\.py)(?::(.*))?", target):
        return parts[1], parts[2] or ""
    if parts := re.fullmatch(r"(\w[\w.]*):(.+)", target):  # package.module:NAME, as for gunicorn
        module = parts[1].replace(".", "/")
        for file in (f"{module}/__init__.py", f"{module}.py"):
            if os.path.isfile(file):
                return file, parts[2]
    return "", ""


def _is_agent(value: object) -> bool:
    # Not isinstance, which would wake a lazy object such as Django's settings.
    kind = value if issubclass(type(value), type) else type(value)
    return issubclass(kind, Agent)  # type: ignore[arg-type]


def _agents_in(module: ModuleType) -> list[Any]:
    """Returns a module's agents, and those of its named subclasses that have no instance there."""
    found = {id(value): value for value in vars(module).values() if _is_agent(value)}.values()
    instantiated = {type(value) for value in found}
    return [a for a in found if a.name and not (isinstance(a, type) and a in instantiated)]


def _import_file(path: Path) -> ModuleType:
    """Imports a file as part of its package if it has one, with its neighbours importable."""
    root = path.parent
    while (root / "__init__.py").exists() and root != root.parent:
        root = root.parent
    sys.path.insert(0, str(root))
    sys.path.append(os.getcwd())
    if os.environ.get("DJANGO_SETTINGS_MODULE"):  # or the file could not import its models
        importlib.import_module("django").setup()
    if package := ".".join(path.parent.relative_to(root).parts):
        return importlib.import_module(f"{package}.{path.stem}".removesuffix(".__init__"))
    name = f"_astromesh_{path.stem}"  # its own name could be that of a module that is loaded
    spec: Any = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def describe_failure(error: Exception, target: str) -> str:
    """Returns one line that says what was raised, and where in the target's file."""
    path = Path(_file_and_name(target)[0]).resolve()
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(path)]
    place = f"{path.name}, line {lines[-1]}: " if lines else ""
    return f"{place}{type(error).__name__}: {error}"
