"""An agent's manifest: made from a definition, or taken from the user and checked."""

import os
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from astromesh_adk._protocol.providers import Model, models_of
from astromesh_adk._values.checks import path_segment
from astromesh_adk._values.definition import (
    AgentTool,
    Definition,
    has_handler,
    tools_of,
)
from astromesh_adk._values.extras import needs_extra
from astromesh_adk._values.json import snapshot
from astromesh_adk._values.schemas import output_schema
from astromesh_adk._values.tools import Tool
from astromesh_adk.exceptions import ConfigurationError

Manifest: TypeAlias = dict[str, Any]
ManifestSource: TypeAlias = Mapping[str, Any] | str | os.PathLike[str]

# What Jinja would read as markup, or change: it turns \r into \n and drops a final \n.
_JINJA_SPECIAL = re.compile(r"\{(?=[{%#\r]|\n\Z)|\r|\n\Z")


def to_manifest(agent: Definition, drop_python_tools: bool, templated: bool) -> Manifest:
    primary, *fallback = map(_model_block, models_of(agent))
    prompt = agent.system_prompt
    if not templated:
        prompt = _JINJA_SPECIAL.sub(lambda found: f"{{{{ {found[0]!r} }}}}", prompt)
    spec = {
        "identity": {"description": agent.description},
        "model": {"primary": primary, "routing": {"strategy": agent.routing}}
        | ({"fallback": fallback[0]} if fallback else {}),
        "prompts": {"system": prompt},
        "orchestration": {"pattern": agent.pattern, "max_iterations": agent.max_iterations},
        "tools": _tool_blocks(agent, drop_python_tools),
        "memory": _memory_block(agent.memory),
        "guardrails": {
            side: [{"type": rule} if isinstance(rule, str) else rule for rule in rules or ()]
            for side, rules in (agent.guardrails or {}).items()
        },
        "output_schema": _output_block(agent.output_type),
    }
    if has_handler(agent) and not drop_python_tools:
        message = f"The handler of {agent.name!r} stays here: a node runs only its own loop."
        warnings.warn(message, stacklevel=3)
    return read_manifest(
        {
            "apiVersion": "astromesh/v1",
            "kind": "Agent",
            "metadata": {"name": agent.name},
            "spec": {key: block for key, block in spec.items() if block},
        }
    )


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
        case {"kind": kind} if kind != "Agent":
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
        return yaml.safe_load(data)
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
        raise ConfigurationError(f"{path}: {error}") from None


def _model_block(model: Model) -> dict[str, Any]:
    # Given neither, the node would send its own OPENAI_API_KEY to this endpoint.
    key = {"api_key_env": model.key_variable} if model.key_required else {"api_key": "not-needed"}
    block = {"provider": "openai_compat", "model": model.name, "endpoint": model.endpoint} | key
    return block | {"parameters": model.parameters} if model.parameters else dict(block)


def _tool_blocks(agent: Definition, drop_python_tools: bool) -> list[Mapping[str, Any]]:
    tools = tools_of(agent)
    if not drop_python_tools and (names := [tool.name for tool in tools if isinstance(tool, Tool)]):
        raise ConfigurationError(
            f"The Python tools of {agent.name!r} ({', '.join(names)}) cannot travel to a node: "
            "pass drop_python_tools=True to leave them behind."
        )
    return [
        {
            "type": "agent",
            "name": tool.question.name,
            "agent": tool.agent.name,
            "description": tool.question.description,
        }
        if isinstance(tool, AgentTool)
        else tool
        for tool in tools
        if not isinstance(tool, Tool)
    ]


def _memory_block(memory: str | Mapping[str, Any] | None) -> Mapping[str, Any] | None:
    match memory:
        case (
            str()
            | {"conversational": str() | {"backend": "in_memory" | "sqlite"}}
            | {"semantic": str()}
            | {"episodic": str()}
        ):
            raise ConfigurationError(
                "With this memory a node would load the agent and remember nothing. Give it "
                "Redis: memory={'conversational': {'backend': 'redis', 'connection': {'url': ...}}}"
            )
    return memory


def _output_block(output_type: type[Any] | None) -> dict[str, Any] | None:
    schema = output_schema(output_type)
    if schema and schema.get("type") != "object":
        raise ConfigurationError("A node's output must be an object: wrap output_type in a class")
    return schema
