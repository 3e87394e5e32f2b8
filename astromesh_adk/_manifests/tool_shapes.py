"""What the node reads in `spec.tools`."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from astromesh_adk._core import shapes
from astromesh_adk._core.shapes import Fields, Problem, Shape, chosen_by, list_of, one_of
from astromesh_adk._manifests import values
from astromesh_adk._manifests.catalog import BUILT_IN_TOOLS, INTEGRATIONS

_function_name = shapes.matching(r"(?a)[\w-]{1,64}", "1 to 64 ASCII letters, digits, _ and -")
_slug = shapes.matching(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", "a name such as my-shop")
_path = shapes.matching(r"/\S*", "a path that starts with /")
_RATE_LIMIT = {"rate_limit": Fields({"max_calls": shapes.count, "window_seconds": shapes.seconds})}
_NO_GATE = {
    "confirm": "Only an integration can ask for confirmation, so this tool would run without it. "
    "An api or mcp tool can use mode: propose."
}
_CONFIG_VALUES = {
    "allow_localhost": shapes.flag,
    "allowed_paths": list_of(shapes.word),
    "max_response_bytes": shapes.count,
    "max_rows": shapes.count,
    "read_only": shapes.flag,
    "smtp_port": shapes.count,
    "timeout_seconds": shapes.seconds,
}


def _tool(
    known: Mapping[str, Shape], required: Collection[str] = (), rule: Shape = shapes.anything
) -> Shape:
    common = {"type": shapes.text, "name": _function_name, "max_result_tokens": shapes.count}
    return Fields({**common, **known}, ["name", *required], advice=_NO_GATE, rule=rule)


def _built_in(config_keys: str) -> Shape:
    config = Fields({key: _CONFIG_VALUES.get(key, shapes.word) for key in config_keys.split()})
    return _tool({"config": config, **_RATE_LIMIT})


def _integration(actions: str) -> Shape:
    action = one_of(*actions.split())
    known = {"actions": list_of(action, filled=True), "confirm": list_of(action)}
    return _tool(
        {"connection": shapes.word, **known, **_RATE_LIMIT},
        ["connection", "actions"],
        _confirms_own_actions,
    )


def _confirms_own_actions(tool: dict[str, Any], path: str) -> Iterator[Problem]:
    for index, action in enumerate(tool.get("confirm", ())):
        if action not in tool["actions"]:
            yield Problem(f"{path}.confirm[{index}]", f"is {action!r}, which is not in actions.")


def _reads_or_proposes(operation: dict[str, Any], path: str) -> Iterator[Problem]:
    if operation["writes"] != ("mode" in operation):
        yield Problem(path, "needs either writes: false, or writes: true with mode: propose.")


def _parameter(schema: Any, path: str) -> Iterator[Problem]:
    if isinstance(schema, dict) and "required" in schema:
        yield from shapes.flag(schema["required"], f"{path}.required")
        schema = {key: value for key, value in schema.items() if key != "required"}
    yield from values.json_schema(schema, path)


def _parameters(parameters: Any, path: str) -> Iterator[Problem]:
    if isinstance(parameters, dict) and parameters.get("type") == "object":
        advice = "Map each parameter's name to its schema, with required: true inside."
        yield Problem(path, f"cannot be a whole JSON Schema. {advice}")
    else:
        yield from shapes.mapping_of(_parameter)(parameters, path)


def _placeholders_are_parameters(operation: dict[str, Any], path: str) -> Iterator[Problem]:
    parameters = operation.get("parameters", {})
    for name in dict.fromkeys(re.findall(r"(?a)\{([A-Za-z_]\w*)\}", repr(operation["request"]))):
        if name not in parameters:
            hint = shapes.nearest(name, parameters)
            yield Problem(f"{path}.request", f"uses {{{name}}}, which is not a parameter. {hint}")


def _auth(*schemes: str) -> Shape:
    own_keys = {"header": ["header"], "query": ["param"]}
    keys = {scheme: ["scheme", *own_keys.get(scheme, ())] for scheme in schemes}
    return chosen_by(
        "scheme", {name: Fields(dict.fromkeys(own, shapes.word), own) for name, own in keys.items()}
    )


_WRITES = {"writes": shapes.flag, "mode": one_of("propose")}
_REQUEST = Fields(
    {
        "method": one_of("GET", "POST"),
        "path": _path,
        "query": shapes.mapping,
        "body": shapes.value_that(lambda body: isinstance(body, dict | str), "a mapping or text"),
    },
    ["method", "path"],
    advice={"headers": "An api tool sends no headers except the one in auth."},
)
_OPERATION = Fields(
    {
        "name": shapes.matching(r"[a-z][a-z0-9_]*", "a name such as find_order"),
        "description": shapes.word,
        "parameters": _parameters,
        "request": _REQUEST,
        "response": Fields({"select": shapes.word}),
        **_WRITES,
    },
    ["name", "description", "request", "writes"],
    advice=_NO_GATE,
    rule=shapes.all_of(_reads_or_proposes, _placeholders_are_parameters),
)
_MCP_TOOL = Fields(
    {
        "name": shapes.word,
        "description": shapes.text,
        "input_schema": values.object_schema,
        **_WRITES,
    },
    ["name", "input_schema", "writes"],
    advice=_NO_GATE,
    rule=_reads_or_proposes,
)
_A2A_AUTH = Fields(
    {"api_key_env": values.variable_name, "bearer_env": values.variable_name},
    rule=shapes.value_that(lambda auth: len(auth) == 1, "either api_key_env or bearer_env"),
)
_A2A_POLICY = Fields(
    {
        "accept_parts": list_of(one_of("text", "data", "file"), filled=True),
        "allow_insecure_http": shapes.flag,
        "max_bytes": shapes.count,
        "timeout": shapes.seconds,
    }
)
_SERVER: dict[str, Shape] = {"name": _slug, "connection": shapes.word, **_RATE_LIMIT}

TOOL = chosen_by(
    "type",
    {
        "builtin": chosen_by(
            "name", {name: _built_in(keys) for name, keys in BUILT_IN_TOOLS.items()}
        ),
        "integration": chosen_by(
            "name", {name: _integration(actions) for name, actions in INTEGRATIONS.items()}
        ),
        "agent": _tool(
            {
                "agent": shapes.word,
                "description": shapes.text,
                "parameters": values.object_schema,
                "context_transform": values.expression,
            },
            ["agent"],
        ),
        "client": _tool(
            {"description": shapes.text, "parameters": values.fields_or_schema, **_RATE_LIMIT}
        ),
        "api": _tool(
            {
                **_SERVER,
                "description": shapes.text,
                "auth": _auth("bearer", "header", "basic", "query"),
                "operations": list_of(_OPERATION, filled=True),
            },
            ["connection", "auth", "operations"],
        ),
        "mcp": _tool(
            {
                **_SERVER,
                "path": _path,
                "auth": _auth("bearer", "header"),
                "tools": list_of(_MCP_TOOL, filled=True),
            },
            ["connection", "path", "auth", "tools"],
        ),
        "a2a": _tool(
            {
                "card_url": values.http_url,
                "description": shapes.text,
                "auth": _A2A_AUTH,
                "policy": _A2A_POLICY,
                **_RATE_LIMIT,
            },
            ["card_url"],
        ),
    },
)


def function_names(tool: Any) -> list[str]:
    """Returns the names under which the node shows a `spec.tools` entry to the model."""
    match tool:
        case {"type": "integration", "name": str(name), "actions": list(actions)}:
            return [f"{name}_{action}" for action in actions]
        case {"type": "api", "name": str(name), "operations": list(parts)} | {
            "type": "mcp",
            "name": str(name),
            "tools": list(parts),
        }:
            names = [f"{name}_{part.get('name')}" for part in parts if isinstance(part, dict)]
            return [re.sub(r"[^a-z0-9_]", "_", name.lower()) for name in names]
        case {"name": str(name)}:
            return [name]
    return []
