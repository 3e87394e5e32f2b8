"""Handlers that answer as a model's server would."""

import json

from tests.support.server import in_turn

DONE = b"data: [DONE]\n\n"
SSE = {"Content-Type": "text/event-stream"}
USAGE = {"prompt_tokens": 100, "completion_tokens": 20}


def sse(*events):
    """Each event is a JSON value, or bytes to send as they are."""
    return b"".join(
        event if isinstance(event, bytes) else f"data: {json.dumps(event)}\n\n".encode()
        for event in events
    )


def streaming(*events):
    return lambda peer: peer.send(peer.head(200, SSE) + sse(*events))


def delta(**fields):
    return {"choices": [{"delta": fields}]}


def finish(reason="stop", **fields):
    return {"choices": [{"delta": {}, "finish_reason": reason}], **fields}


def replying(content=None, *, reason="stop", usage=USAGE, **fields):
    """One reply, streamed if the request asks for that."""
    message = {"role": "assistant", "content": content, **fields}

    def handle(peer):
        if peer.json["stream"]:
            streaming(delta(**message), finish(reason, usage=usage), DONE)(peer)
        else:
            choice = {"message": message, "finish_reason": reason}
            peer.respond(200, {"choices": [choice], "usage": usage})

    return handle


def call(name, arguments="{}", **fields):
    return {"id": "call_1", "function": {"name": name, "arguments": arguments}, **fields}


def calling(*calls, then="Done", **fields):
    """A reply with these calls, and then an answer."""
    return in_turn(replying(reason="tool_calls", tool_calls=calls, **fields), replying(then))


def failing(status, headers=(), **error):
    return lambda peer: peer.respond(status, {"error": {"message": "No", **error}}, headers)


def silent(peer):
    peer.wait_for_hangup()
