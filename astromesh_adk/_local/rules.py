"""What the local runtime can honour. It refuses the rest by name."""

from collections.abc import Mapping
from typing import Any

from astromesh_adk._agent.call import Call
from astromesh_adk._agent.definition import AgentTool, Definition, tools_of
from astromesh_adk._tools.tool import Tool
from astromesh_adk.exceptions import ConfigurationError


def check_runs_locally(call: Call) -> None:
    agent = call.agent
    if call.connections:
        raise ConfigurationError(
            "connections= holds credentials for a node's tools, and this run is local. "
            "Give a Python tool what it needs through context=."
        )
    node_only = {
        f"pattern={agent.pattern!r}": agent.pattern != "react",
        f"routing={agent.routing!r}": (
            agent.fallback_model and agent.routing != Definition.routing
        ),
        "memory other than 'in_memory'": agent.memory and agent.memory != "in_memory",
        "tools given as dicts": any(isinstance(entry, Mapping) for entry in agent.tools or ()),
    }
    if refused := [feature for feature, used in node_only.items() if used]:
        raise ConfigurationError(
            f"The agent {agent.name!r} has {' and '.join(refused)}, which only a node can run: "
            "connect() to one and deploy() the agent there."
        )


def local_tools(agent: Definition) -> dict[str, tuple[Tool[..., Any], AgentTool | None]]:
    """Returns each tool by name, paired with its `AgentTool` if it asks a sub-agent."""
    tools: dict[str, tuple[Tool[..., Any], AgentTool | None]] = {}
    for entry in tools_of(agent):
        tool, asked = (entry.question, entry) if isinstance(entry, AgentTool) else (entry, None)
        if isinstance(tool, Tool):
            if tool.name in tools:
                raise ConfigurationError(f"The agent {agent.name!r} has two tools {tool.name!r}")
            tools[tool.name] = tool, asked
    return tools


def is_for_a_person(call: Call) -> bool:
    """Whether a person started the outermost run, and so will see what this one proposes."""
    return is_for_a_person(call.parent) if call.parent else call.origin == "human"
