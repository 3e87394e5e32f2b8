"""From the command line's words to a node and an agent."""

import argparse
import importlib.util
import os
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from astromesh_adk._agent.targets import connect, endpoint_in_effect
from astromesh_adk.agents import Agent
from astromesh_adk.exceptions import ConfigurationError


def use_node(
    options: argparse.Namespace, agent: Agent[Any] | None = None, *, required: bool = True
) -> None:
    if options.url or os.environ.get("ASTROMESH_URL"):
        connect(options.url)
    if agent and options.url:
        agent.bind(None)  # what was typed wins over what the file says
    if required and not endpoint_in_effect(agent._bound if agent else None):
        raise ConfigurationError("no node is given: pass --url, or set ASTROMESH_URL")


def agent_in_file(target: str) -> Agent[Any] | None:
    """The agent that `file.py:agent` names, or None if the target is not of that form."""
    if target.endswith(".py"):
        raise ConfigurationError(f"name the agent in that file: {target}:AGENT")
    file, _, name = target.rpartition(":")
    if not file.endswith(".py"):
        return None
    path = Path(file).resolve()
    if not path.is_file():
        raise ConfigurationError(f"{file}: no such file")
    try:
        module = _import_file(path)
        found = getattr(module, name, None)
        found = found() if isinstance(found, type) and issubclass(found, Agent) else found
    except Exception as error:
        raise ConfigurationError(describe_failure(error, path)) from None
    if not isinstance(found, Agent):
        raise ConfigurationError(f"{file} has no agent named {name!r}")
    return found


def _import_file(path: Path) -> ModuleType:
    """As part of its package if it has one, and able to import its neighbours."""
    root = path.parent
    while (root / "__init__.py").exists() and root != root.parent:
        root = root.parent
    sys.path.insert(0, str(root))
    package = ".".join(path.parent.relative_to(root).parts)
    # Alone, a file could have the name of a module that is already loaded.
    name = f"{package}.{path.stem}" if package else f"_astromesh_{path.stem}"
    spec: Any = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def describe_failure(error: Exception, path: Path) -> str:
    """An exception from the user's file, as one line that says where."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(path)]
    line = lines[-1] if lines else getattr(error, "lineno", "?")
    return f"{path.name}, line {line}: {type(error).__name__}: {error}"
