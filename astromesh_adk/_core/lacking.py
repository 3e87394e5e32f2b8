"""What PyPI's astromesh-adk or PenguiFlow has and this package lacks, and the way to do it here."""

from collections.abc import Collection, Iterable

from astromesh_adk.exceptions import ConfigurationError

_MANIFEST = "set it in a manifest and deploy that to a node"
_PENGUIFLOW = "keep PenguiFlow's own flow, which stream_flow and emit_stream_events also take"

_NAMES = {
    "ADKRuntime": "use LocalRuntime",
    "AgentWrapper": "@agent returns an Agent",
    "ToolContext": "a tool gets a RunContext",
    "kb_tools": f"a knowledge bundle is a node's feature, so {_MANIFEST}",
    "mcp_tools": "give the agent a tool dict with type 'mcp', and deploy() it to a node",
    "remote_a2a": "give the agent a tool dict with type 'a2a', and deploy() it to a node",
} | {
    name: instead
    for names, instead in {
        "AgentError OrchestrationError": "catch ADKError",
        "ProviderError ProviderUnavailableError": "catch ModelError",
        "AuthenticationError RateLimitError": "catch ModelError, and read its status",
        "ToolNotFoundError ToolTimeoutError ToolPermissionError": "raise or catch ToolError",
        "GuardrailError InputBlockedError OutputBlockedError": "read result.blocked",
        "SyncError": "catch RemoteError",
    }.items()
    for name in names.split()
}
_OPTIONS = {
    "roles": f"give each member of an AgentTeam its own model, or {_MANIFEST}",
    "stages": f"use an AgentTeam with pattern='pipeline', or {_MANIFEST}",
    "context_window": "limit the history with LocalRuntime(max_turns=) and max_tool_result_tokens",
    "rate_limit": "count the calls in the tool, and raise ToolError past the limit",
}
_FLOW_OPTIONS = dict.fromkeys(
    (
        *("allow_cycle", "allow_cycles", "middlewares", "state_store", "message_bus", "registry"),
        *("timeout_s", "max_retries", "backoff_base", "backoff_mult", "max_backoff"),
        "emit_errors_to_rookery",
    ),
    _PENGUIFLOW,
)
COMMANDS = {
    "list": "`agents` lists a node's agents, and `run FILE` names those of a file",
    "check": "`deploy --check FILE` checks a file's agents",
    "dev": "`chat FILE` talks to an agent, and chat_app serves one over HTTP",
}


def missing_name(module: str, name: str) -> Exception:
    """Returns the error for a module's `__getattr__` to raise."""
    if name in _NAMES:  # `from ... import` would replace the message of an AttributeError
        return ImportError(f"{module} has no {name}: {_NAMES[name]}.", name=module)
    return AttributeError(f"module {module!r} has no attribute {name!r}")


def refuse_options(owner: str, given: Iterable[str], known: Collection[str] = ()) -> None:
    """Raises `ConfigurationError` for the first name that is not known. A flow knows none."""
    advice = _OPTIONS if known else _FLOW_OPTIONS
    for name in sorted(set(given).difference(known)):
        if name in advice:
            raise ConfigurationError(f"{owner} has no option {name}: {advice[name]}.")
        from astromesh_adk._core.shapes import nearest

        raise ConfigurationError(f"{owner} has no option {name}. {nearest(name, known)}".rstrip())
