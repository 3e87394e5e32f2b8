"""An OpenAI-compatible model that does as the query says."""

import contextlib
import json
import re
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import attrs

from astromesh_adk._app_tools import names

USAGE = {"prompt_tokens": 100, "completion_tokens": 20}
_COMMAND = re.compile(r"^/(call|think|say|sleep|fail|loop)\b ?(.*)$", re.MULTILINE)


@attrs.frozen
class ScriptedModel:
    """A running model, which `scripted_model` yields.

    Attributes:
        url: The endpoint, for `model_config`.
        requests: The body of each chat request so far.
    """

    url: str
    requests: list[dict[str, Any]] = attrs.field(repr=False)


@contextlib.contextmanager
def scripted_model(
    script: Callable[[list[dict[str, Any]]], str] | None = None, *, port: int = 0
) -> Iterator[ScriptedModel]:
    """Serves a model on loopback. It needs no key, and each reply counts 100 + 20 tokens.

    It answers "You said: ...", or, after calling tools, "The tool said: ...". It calls the first
    tool if that needs no arguments. Lines of the query or the system prompt can direct it:
    `/call TOOL JSON`, `/think TEXT`, `/say TEXT`, `/sleep SECONDS`, `/fail STATUS`, and `/loop`
    to repeat its calls without end. It reads an attachment as the line `[image_url]` or `[file]`.

    Args:
        script: Returns those lines for each request's messages, in place of the query's own.
        port: The port to listen on. By default it takes a free one.

    Raises:
        OSError: The port could not be opened.
    """
    with _Server(("127.0.0.1", port), _Handler) as server:
        server.requests, server.script = [], script
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield ScriptedModel(f"http://127.0.0.1:{server.server_port}/v1", server.requests)
        finally:
            server.shutdown()


def _reply(
    request: dict[str, Any], script: Callable[..., str] | None
) -> tuple[int, dict[str, Any]]:
    """Returns an HTTP status and the assistant's message."""
    messages = request["messages"]
    turn = max(index for index, message in enumerate(messages) if message["role"] == "user")
    query, results = _text(messages[turn]["content"]), messages[turn + 1 :]
    prompt = messages[0]["content"] if messages[0]["role"] == "system" else ""
    commands = _COMMAND.findall(script(messages) if script else f"{prompt}\n{query}")
    last = dict(commands)
    time.sleep(float(last.get("sleep", 0)))
    offered = {tool["function"]["name"] for tool in request.get("tools") or []}
    calls = [_call(rest, offered, prompt) for command, rest in commands if command == "call"]
    for tool in [] if commands else (request.get("tools") or [])[:1]:
        if not tool["function"]["parameters"].get("required"):
            calls = [(tool["function"]["name"], "")]
    message: dict[str, Any] = {"role": "assistant", "content": last.get("think")}
    if calls and (not results or "loop" in last):
        message["tool_calls"] = [
            {
                "id": f"call_{len(messages)}_{index}",
                "type": "function",
                "function": {"name": name, "arguments": arguments or "{}"},
            }
            for index, (name, arguments) in enumerate(calls)
        ]
    else:
        said = " | ".join(result["content"] for result in results if result["role"] == "tool")
        message["content"] = last.get(
            "say", f"The tool said: {said}" if results else f"You said: {query}"
        )
    return int(last.get("fail", 200)), message


def _call(line: str, offered: set[str], prompt: str) -> tuple[str, str]:
    """Returns the function and its arguments, for a Python tool in the form that a node shows."""
    name, _, arguments = line.partition(" ")
    if name and name not in offered:
        if (operation := f"{names.API_NAME}_{names.operation_name(name)}") in offered:
            return operation, arguments
        if f"\nPath: {(path := names.tool_path(name))}\n" in prompt:
            return names.PRIVATE_FUNCTION, f'{{"path": "{path}", "body": {arguments or "{}"}}}'
    return name, arguments


def _text(content: str | list[dict[str, Any]]) -> str:
    """Returns a message's text, with a line such as `[image_url]` for each attachment."""
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", f"[{part['type']}]") for part in content)


def _stream(message: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yields the message word by word, and each call's arguments in two pieces."""
    deltas: list[Any] = [
        {"content": word} for word in re.findall(r"\s*\S+|\s+", message["content"] or "")
    ]
    for index, call in enumerate(message.get("tool_calls", ())):
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        first = call | {"index": index, "function": {"name": name, "arguments": arguments[:3]}}
        rest = {"index": index, "function": {"arguments": arguments[3:]}}
        deltas += [{"tool_calls": [first]}, {"tool_calls": [rest]}]
    for delta in deltas:
        yield {"choices": [{"delta": delta}]}
    yield {"choices": [{"delta": {}, "finish_reason": "stop"}]}
    yield {"choices": [], "usage": USAGE}


def _embedding(text: str) -> list[float]:
    """Returns 32 numbers that are close for texts which share words."""
    vector = [0.0] * 32
    for word in re.findall(r"\w+", text.lower()):
        vector[zlib.crc32(word.encode()) % 32] += 1
    return vector


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024
    requests: list[dict[str, Any]]
    script: Callable[..., str] | None

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a caller that gave up
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("/api/embeddings"):  # Ollama's route, which a node's RAG uses
            self._send(200, json.dumps({"embedding": _embedding(request["prompt"])}))
            return
        self.server.requests.append(request)
        try:
            status, message = _reply(request, self.server.script)
        except Exception as error:  # a 400 is not retried, and its reason reaches the test
            self._send(400, json.dumps({"error": {"message": f"The script failed: {error!r}"}}))
            return
        if status != 200:
            self._send(status, json.dumps({"error": {"message": "scripted failure"}}))
        elif request.get("stream"):
            events = [*map(json.dumps, _stream(message)), "[DONE]"]
            self._send(200, "".join(f"data: {data}\n\n" for data in events), "text/event-stream")
        else:
            choice = {"message": message, "finish_reason": "stop"}
            self._send(200, json.dumps({"choices": [choice], "usage": USAGE}))

    def _send(self, status: int, body: str, content_type: str = "application/json") -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass
