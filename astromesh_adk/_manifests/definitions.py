"""From an agent's definition to its manifest."""

import re
from collections.abc import Mapping
from typing import Any

from astromesh_adk._agent.definition import (
    AgentTool,
    Definition,
    has_handler,
    tools_of,
)
from astromesh_adk._agent.targets import endpoint_in_effect
from astromesh_adk._app_tools.address import tools_url
from astromesh_adk._core.checks import warn
from astromesh_adk._core.schemas import output_schema
from astromesh_adk._local.providers import Model, models_of
from astromesh_adk._manifests.python_tools import describe_tools
from astromesh_adk._manifests.sources import Manifest, read_manifest
from astromesh_adk._tools.tool import Tool
from astromesh_adk.exceptions import ConfigurationError

# What Jinja would read as markup, or change: it turns \r into \n and drops a final \n.
_JINJA_SPECIAL = re.compile(r"\{(?=[{%#\r]|\n\Z)|\r|\n\Z")
_EITHER_SIDE = {"pii_detection": ("redact", "block", "warn"), "cost_limit": ("block",)}
_GUARDRAILS = {
    "input": _EITHER_SIDE
    | {"topic_filter": ("warn", "block"), "max_length": ("truncate", "block")},
    "output": _EITHER_SIDE | {"content_filter": ("redact", "block")},
}


def to_manifest(agent: Definition, drop_python_tools: bool, templated: bool) -> Manifest:
    primary, *fallback = map(_model_block, models_of(agent))
    python_blocks, signatures = describe_tools(
        agent.name,
        [tool for tool in tools_of(agent) if isinstance(tool, Tool) and not drop_python_tools],
        tools_url(agent, endpoint_in_effect(agent._bound)),
    )
    prompt = agent.system_prompt if templated else _literal(agent.system_prompt)
    prompt += _literal(signatures.rstrip())
    spec = {
        "identity": {"description": agent.description},
        "model": {"primary": primary, "routing": {"strategy": agent.routing}}
        | ({"fallback": fallback[0]} if fallback else {}),
        "prompts": {"system": prompt},
        "orchestration": {"pattern": agent.pattern, "max_iterations": agent.max_iterations},
        "tools": _tool_blocks(agent) + python_blocks,
        "memory": _memory_block(agent.memory),
        "guardrails": _guardrail_block(agent.guardrails or {}),
        "output_schema": _output_block(agent.output_type),
    }
    if has_handler(agent) and not drop_python_tools:
        warn(f"The handler of {agent.name!r} stays here: a node runs only its own loop.")
    return read_manifest(
        {
            "apiVersion": "astromesh/v1",
            "kind": "Agent",
            "metadata": {"name": agent.name},
            "spec": {key: block for key, block in spec.items() if block},
        }
    )


def _literal(text: str) -> str:
    """Returns a Jinja template that renders as `text`."""
    return _JINJA_SPECIAL.sub(lambda found: f"{{{{ {found[0]!r} }}}}", text)


def _model_block(model: Model) -> dict[str, Any]:
    # Given neither, the node would send its own OPENAI_API_KEY to this endpoint.
    key = {"api_key_env": model.key_variable} if model.key_required else {"api_key": "not-needed"}
    block = {"provider": "openai_compat", "model": model.name, "endpoint": model.endpoint} | key
    optional = {"parameters": model.parameters, "timeout": model.timeout}
    return block | {key: value for key, value in optional.items() if value}


def _tool_blocks(agent: Definition) -> list[Mapping[str, Any]]:
    return [
        {
            "type": "agent",
            "name": tool.question.name,
            "agent": tool.agent.name,
            "description": tool.question.description,
        }
        if isinstance(tool, AgentTool)
        else tool
        for tool in tools_of(agent)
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


def _guardrail_block(guardrails: Any) -> dict[str, list[Any]]:
    """The node would only log a rule that it cannot use, and then run without it."""
    if not isinstance(guardrails, Mapping) or guardrails.keys() - _GUARDRAILS.keys():
        raise ConfigurationError("guardrails takes {'input': [...], 'output': [...]}")
    block: dict[str, list[Any]] = {}
    for side, rules in guardrails.items():
        for given in [rules] if isinstance(rules, str | Mapping) else rules or ():
            rule = given if isinstance(given, Mapping) else {"type": given}
            actions = _GUARDRAILS[side].get(str(rule.get("type")))
            if not actions or rule.get("action", actions[0]) not in actions:
                raise ConfigurationError(
                    f"a node would skip the {side} guardrail {given!r}: its types and their "
                    f"actions are {_GUARDRAILS[side]}"
                )
            block.setdefault(side, []).append(rule)
    return block


def _output_block(output_type: type[Any] | None) -> dict[str, Any] | None:
    schema = output_schema(output_type)
    if schema and schema.get("type") != "object":
        raise ConfigurationError("A node's output must be an object: wrap output_type in a class")
    return schema
