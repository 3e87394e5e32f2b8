"""From the spans of a run's trace to OpenTelemetry's GenAI semantic conventions.

Only the attributes that are listed here are passed on, so no prompt, answer or argument is.
"""

from collections.abc import Mapping
from typing import Any

# For each kind of span: its operation, and the attribute that completes its name.
_OPERATIONS = {
    "agent.run": ("invoke_agent", "agent"),
    "llm.complete": ("chat", "model"),
    "tool.call": ("execute_tool", "tool"),
}
_ATTRIBUTES = {
    "agent": "gen_ai.agent.name",
    "blocked_by": "astromesh.guardrail.rule",
    "cached_tokens": "gen_ai.usage.cache_read.input_tokens",
    "call_id": "gen_ai.tool.call.id",
    "cost": "astromesh.cost",
    "host": "server.address",
    "input_tokens": "gen_ai.usage.input_tokens",
    "model": "gen_ai.request.model",
    "node_trace_id": "astromesh.node.trace_id",
    "output_tokens": "gen_ai.usage.output_tokens",
    "output_type": "gen_ai.output.type",
    "port": "server.port",
    "provider": "gen_ai.provider.name",
    "response_model": "gen_ai.response.model",
    "session": "gen_ai.conversation.id",
    "tool": "gen_ai.tool.name",
}
_PROVIDER_NAMES = {"azure": "azure.ai.openai", "gemini": "gcp.gemini", "mistral": "mistral_ai"}


def span_name(name: str, attributes: Mapping[str, Any]) -> str:
    if name not in _OPERATIONS:
        return name
    operation, subject = _OPERATIONS[name]
    return f"{operation} {attributes.get(subject) or ''}".rstrip()


def span_attributes(name: str, attributes: Mapping[str, Any]) -> dict[str, Any]:
    passed: dict[str, Any] = {
        _ATTRIBUTES[key]: _PROVIDER_NAMES.get(str(value), value) if key == "provider" else value
        for key, value in attributes.items()
        if key in _ATTRIBUTES and isinstance(value, str | int | float) and value != ""
    }
    if name in _OPERATIONS:
        passed["gen_ai.operation.name"] = _OPERATIONS[name][0]
    if reason := attributes.get("finish_reason"):
        passed["gen_ai.response.finish_reasons"] = [str(reason)]
    return passed
