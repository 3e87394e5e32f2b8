"""A conversation in the OpenAI-compatible chat format, and the request that carries it."""

import hashlib
from collections.abc import Iterable
from typing import Any

from astromesh_adk._core.json import encode
from astromesh_adk._local.provider_table import Provider
from astromesh_adk._local.providers import Model
from astromesh_adk._local.reply_calls import ID_LENGTH, ToolCall
from astromesh_adk._tools.tool import Tool
from astromesh_node_api.types import Operation

ChatMessage = dict[str, Any]
Content = str | list[dict[str, Any]]


def opening_messages(
    system_prompt: str,
    history: Iterable[tuple[Content, str | ChatMessage]],
    query: Content,
    output_schema: dict[str, Any] | None = None,
) -> list[ChatMessage]:
    """An answer in `history` is text, or the value of `Reply.message`."""
    if output_schema:
        # In the prompt, because not every provider takes a schema as `response_format`.
        rule = "Give your final answer as JSON alone, valid under this JSON Schema:"
        system_prompt = f"{system_prompt}\n\n{rule}\n{encode(output_schema).decode()}".lstrip()
    messages: list[ChatMessage] = []
    if system_prompt:
        messages.append({"role": "system", "content": system_prompt})
    for question, answer in history:
        messages += [
            {"role": "user", "content": question},
            {"role": "assistant", "content": answer} if isinstance(answer, str) else answer,
        ]
    return [*messages, {"role": "user", "content": query}]


def tool_message(call: ToolCall, observation: str) -> ChatMessage:
    return {"role": "tool", "tool_call_id": call.id, "content": observation}


def chat_operation(
    model: Model,
    messages: list[ChatMessage],
    tools: Iterable[Tool[..., Any]],
    output_schema: dict[str, Any] | None,
    stream: bool,
) -> Operation[Any]:
    body = model.parameters | {
        "model": model.name,
        "messages": _messages_for(model, messages),
        "stream": stream,
    }
    functions = [
        {"name": tool.name, "description": tool.description, "parameters": tool.parameters_schema}
        for tool in tools
    ]
    if functions:
        body["tools"] = [{"type": "function", "function": function} for function in functions]
    elif response_format := _response_format(model.api, output_schema):
        # Not beside tools: a server that enforces the schema could then call none of them.
        body.setdefault("response_format", response_format)
    if stream and model.api.stream_options:
        body.setdefault("stream_options", {"include_usage": True})
    return Operation(
        method="POST", path="/chat/completions", query=model.query, result_type=bytes, body=body
    )


def _response_format(api: Provider, schema: dict[str, Any] | None) -> dict[str, Any] | None:
    if not (api.response_format and schema and schema.get("type") == "object"):
        return None
    if api.response_format == "json_object":
        return {"type": "json_object"}
    return {"type": "json_schema", "json_schema": {"name": "output", "schema": schema}}


def _messages_for(model: Model, messages: list[ChatMessage]) -> list[ChatMessage]:
    """A model gets its own replies back as they came. Another's state would be a 400."""
    sent = []
    ids: dict[str, str] = {}
    for message in messages:
        if native := message.get("native"):
            ids.clear()
            message = native.get((model.endpoint, model.name)) or _adopted(message, model.api, ids)
        elif message.get("tool_call_id") in ids:
            message = message | {"tool_call_id": ids[message["tool_call_id"]]}
        sent.append(message)
    return sent


def _adopted(message: ChatMessage, api: Provider, ids: dict[str, str]) -> ChatMessage:
    """Returns another model's reply in a form that `api` takes, and notes new ids in `ids`."""
    plain = {"role": "assistant", "content": message["content"]}
    if not (calls := message.get("tool_calls")):
        return plain
    for call in calls:
        ids[call["id"]] = hashlib.sha256(call["id"].encode()).hexdigest()[:ID_LENGTH]
    calls = [call | api.foreign_call | {"id": ids[call["id"]]} for call in calls]
    return plain | api.foreign_message | {"tool_calls": calls}
