"""Describes Python tools to a node, which calls them back in the app or lists them as proposals."""

import json
from collections import Counter
from typing import Any

from astromesh_adk._agent.definition import Definition
from astromesh_adk._app_tools import names
from astromesh_adk._app_tools.address import HOW_TO_SET_ADDRESS
from astromesh_adk._tools.tool import Tool, is_withheld
from astromesh_adk.exceptions import ConfigurationError

_NODE_TIMEOUT = 30  # seconds; no manifest can change it
# The app applies a result's limit, as a local run does. A node would cut it at 8,000 tokens.
_NO_LIMIT = 10**8
_INSTRUCTIONS = """

## Tools
Call each tool below with http_post: `path` is the tool's path, and `body` holds its arguments."""


def describe_tools(
    agent: Definition, tools: list[Tool[..., Any]], tools_url: str | None
) -> tuple[list[dict[str, Any]], str]:
    """Returns the entries for `spec.tools`, and the text to add to the system prompt."""
    for name, uses in Counter(tool.name for tool in tools).items():
        if uses > 1:
            raise ConfigurationError(f"The agent {agent.name!r} has two tools {name!r}")
    served = [tool for tool in tools if not is_withheld(tool)]
    if served and not tools_url:
        raise ConfigurationError(
            f"The Python tools of {agent.name!r} ({', '.join(tool.name for tool in served)}) "
            f"have no address that a node could call. {HOW_TO_SET_ADDRESS} To leave them "
            "behind, pass drop_python_tools=True."
        )
    for tool in served:
        if (tool.timeout or 0) > _NODE_TIMEOUT:
            raise ConfigurationError(
                f"The tool {tool.name!r} has timeout={tool.timeout}, but a node waits at most "
                f"{_NODE_TIMEOUT} seconds for a tool."
            )
    # A node refuses to call an `api` tool on a private host, but its `http` integration may.
    private = served if tools_url and not names.is_public(tools_url) else []
    typed = list(filter(is_withheld, tools)) if private else tools
    connection = names.connection_name(agent.name)
    limit = {"max_result_tokens": _NO_LIMIT} if served else {}
    entries = []
    if typed:
        entries.append(_api_entry(typed, connection) | limit)
    if private:
        http = {"type": "integration", "name": "http", "connection": connection}
        entries.append(http | {"actions": ["post"]} | limit)
    return entries, _INSTRUCTIONS + "".join(map(_signature, private)) if private else ""


def _api_entry(tools: list[Tool[..., Any]], connection: str) -> dict[str, Any]:
    return {
        "type": "api",
        "name": names.API_NAME,
        "connection": connection,
        "auth": {"scheme": "header", "header": names.CREDENTIAL_HEADER},
        "operations": [_operation(tool) for tool in tools],
    }


def _operation(tool: Tool[..., Any]) -> dict[str, Any]:
    parameters = _parameters(tool.parameters_schema)
    request: dict[str, Any] = {"method": "POST", "path": names.tool_path(tool.name)}
    operation = {
        "name": names.operation_name(tool.name),
        "description": tool.description.strip() or tool.name,
        "parameters": parameters,
        "request": request,
    }
    if is_withheld(tool):
        return operation | {"writes": True, "mode": "propose"}
    for name in parameters:
        if not (name.isascii() and name.isidentifier()):
            raise ConfigurationError(
                f"A node cannot pass the parameter {name!r} to the tool {tool.name!r}: give it a "
                "name of ASCII letters, digits and _."
            )
    if tool.parameters_schema.get("additionalProperties"):
        raise ConfigurationError(
            f"A node passes only named parameters to the tool {tool.name!r}: replace its "
            "**keywords with one parameter that takes a dict."
        )
    request["body"] = {name: f"{{{name}}}" for name in parameters}
    return operation | {"writes": False}


def _parameters(schema: dict[str, Any]) -> dict[str, Any]:
    """Returns each parameter's schema in the node's form, which has `required: true` inside."""
    parameters = {}
    for name, described in schema.get("properties", {}).items():
        if "required" in described:
            # The node would take an object's own list of required fields for that flag.
            outer = {key: described[key] for key in ("type", "description") if key in described}
            described = outer | {"anyOf": [described]}
        if '"#/$defs/' in json.dumps(described):
            # The node keeps nothing beside the parameters, so a recursive type moves inside.
            text = json.dumps(described | {"$defs": schema.get("$defs", {})})
            described = json.loads(text.replace('"#/$defs/', f'"#/properties/{name}/$defs/'))
        required = name in schema.get("required", ())
        parameters[name] = described | {"required": True} if required else described
    return parameters


def _signature(tool: Tool[..., Any]) -> str:
    schema = json.dumps(tool.parameters_schema, ensure_ascii=False, separators=(",", ":"))
    path = names.tool_path(tool.name)
    return f"\n\n### {tool.name}\n{tool.description}\nPath: {path}\nBody: {schema}"
