"""Turns an agent's definition into its manifest."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from astromesh_adk._agent.definition import AgentTool, Definition, has_handler, hook_of, tools_of
from astromesh_adk._agent.targets import endpoint_in_effect
from astromesh_adk._app_tools import address
from astromesh_adk._app_tools.tree import members_of
from astromesh_adk._core.checks import require_text
from astromesh_adk._core.schemas import output_schema
from astromesh_adk._guardrails.rules import spelled_out
from astromesh_adk._local.providers import Model, models_of
from astromesh_adk._manifests.agent_shape import NEEDS_REDIS
from astromesh_adk._manifests.check import CheckedManifest, check_content
from astromesh_adk._manifests.python_tools import describe_tools
from astromesh_adk._manifests.sources import plain_manifest
from astromesh_adk._tools.tool import Tool
from astromesh_adk.exceptions import ConfigurationError

# What Jinja would read as markup, or change: it turns \r into \n and drops a final \n.
_JINJA_SPECIAL = re.compile(r"\{(?=[{%#\r]|\n\Z)|\r|\n\Z")


def check_definition(
    agent: Definition,
    drop_python_tools: bool,
    templated: bool,
    unchecked: Sequence[str],
    drop_handlers: bool = False,
    tools_url: str | None = None,
) -> CheckedManifest:
    """Returns the agent's manifest, checked. `tools_url` replaces the address in effect."""
    if hook_of(agent, "system_prompt_fn"):
        raise ConfigurationError(
            f"{agent.name!r} defines system_prompt_fn, which a node cannot call. Write the prompt "
            "as a Jinja template of the run's context, and deploy it with templated=True."
        )
    if not (drop_handlers or drop_python_tools):
        _refuse_handlers(agent)
    primary, *fallback = map(_model_block, models_of(agent))
    python_blocks, signatures = describe_tools(
        agent,
        [tool for tool in tools_of(agent) if isinstance(tool, Tool) and not drop_python_tools],
        tools_url or address.tools_url(agent, endpoint_in_effect(agent._bound)),
    )
    prompt = require_text(agent.system_prompt, "system_prompt")
    orchestration = {"pattern": agent.pattern, "max_iterations": agent.max_iterations}
    if agent.max_tool_result_tokens:
        orchestration["max_tool_result_tokens"] = agent.max_tool_result_tokens
    if isinstance(agent.memory, str):
        raise ConfigurationError(f"{agent.name!r} has memory={agent.memory!r}. {NEEDS_REDIS}")
    spec = {
        "identity": {"description": agent.description},
        "model": {"primary": primary, "routing": {"strategy": agent.routing}}
        | ({"fallback": fallback[0]} if fallback else {}),
        "prompts": {"system": (prompt if templated else _literal(prompt)) + _literal(signatures)},
        "orchestration": orchestration,
        "tools": _tool_blocks(agent) + python_blocks,
        "memory": agent.memory,
        "guardrails": spelled_out(agent.guardrails),
        "output_schema": _output_block(agent.output_type),
    }
    manifest = {
        "apiVersion": "astromesh/v1",
        "kind": "Agent",
        "metadata": {"name": agent.name},
        "spec": {key: block for key, block in spec.items() if block},
    }
    source = f"the agent {agent.name!r}"
    return check_content(plain_manifest(manifest, source), source, unchecked)


def _refuse_handlers(agent: Definition) -> None:
    """Refuses code that a run on a node would skip, since it may be a filter or an access check."""
    skipped = [f"the handler of {agent.name!r}"] if has_handler(agent) else []
    # An agent's own hooks fire in the caller's process, but a node asks sub-agents by itself.
    skipped += [
        f"{hook} of the sub-agent {tool.agent.name!r}"
        for tool in tools_of(agent)
        for hook in ("on_before_run", "on_after_run")
        if isinstance(tool, AgentTool) and hook_of(tool.agent, hook)
    ]
    if skipped:
        raise ConfigurationError(
            f"A node runs only its own loop, so it would skip {' and '.join(skipped)}. Move that "
            "code into a tool or a guardrail. To deploy without it, pass drop_handlers=True."
        )


def _literal(text: str) -> str:
    """Returns a Jinja template that renders as `text`."""
    return _JINJA_SPECIAL.sub(lambda found: f"{{{{ {found[0]!r} }}}}", text)


def _model_block(model: Model) -> dict[str, Any]:
    if model.query:
        raise ConfigurationError(
            f"A node cannot send the query in the endpoint of {model}. Give it an endpoint that "
            "needs none, such as Azure's /openai/v1."
        )
    # Given neither, the node would send its own OPENAI_API_KEY to this endpoint.
    key = {"api_key_env": model.key_variable} if model.key_required else {"api_key": "not-needed"}
    block = {"provider": "openai_compat", "model": model.name, "endpoint": model.endpoint} | key
    optional = {"parameters": model.parameters, "timeout": model.timeout}
    return block | {key: value for key, value in optional.items() if value}


def _tool_blocks(agent: Definition) -> list[Mapping[str, Any]]:
    return [
        _sub_agent_block(tool, agent) if isinstance(tool, AgentTool) else tool
        for tool in tools_of(agent)
        if not isinstance(tool, Tool)
    ]


def _sub_agent_block(tool: AgentTool, caller: Definition) -> dict[str, Any]:
    if members_of(tool.agent):
        raise ConfigurationError(
            f"{caller.name!r} has the team {tool.agent.name!r} as a tool, and a node has no teams. "
            "Give it the members as tools, or run it locally."
        )
    here, there = endpoint_in_effect(caller._bound), tool.agent._bound
    if here and there and here.url != there.url:
        raise ConfigurationError(
            f"The sub-agent {tool.agent.name!r} is bound to {there.url}, but a deployed agent can "
            "ask only the agents on its own node."
        )
    return {
        "type": "agent",
        "name": tool.question.name,
        "agent": tool.agent.name,
        "description": tool.question.description,
    }


def _output_block(output_type: type[Any] | None) -> dict[str, Any] | None:
    schema = output_schema(output_type)
    if schema and schema.get("type") != "object":
        raise ConfigurationError("A node's output must be an object: wrap output_type in a class")
    return schema
