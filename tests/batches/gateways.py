"""Handlers for the loopback server that act as a gateway or a billed node does."""

import threading
import time

from tests.support.server import echo

USAGE = {"prompt_tokens": 100, "completion_tokens": 20}


class TokenBucket:
    """Lets `rate` requests a second through to `inner`, and answers the others with 429."""

    def __init__(self, rate, burst, inner=echo, retry_after=None):
        self.passed, self.refused = [], 0
        self._rate, self._burst, self._inner = rate, burst, inner
        self._headers = {} if retry_after is None else {"Retry-After": retry_after}
        self._tokens, self._filled = burst, time.monotonic()
        self._lock = threading.Lock()

    def __call__(self, peer):
        with self._lock:
            now = time.monotonic()
            self._tokens = min(self._burst, self._tokens + (now - self._filled) * self._rate)
            self._filled = now
            if may_pass := self._tokens >= 1:
                self._tokens -= 1
                self.passed.append(now)
            else:
                self.refused += 1
        self._inner(peer) if may_pass else peer.respond(429, {"detail": "Slow down"}, self._headers)


def refuse(status, detail="No", **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda peer: peer.respond(status, {"detail": detail}, named)


def by_query(default=echo, **handlers):
    return lambda peer: handlers.get(peer.json["query"], default)(peer)


def billed(cost, provider="openai"):
    """Answers with the query, and bills 100 + 20 tokens."""
    tokens = {"model": "priced", "tokens_in": 100, "tokens_out": 20}
    entry = tokens | {"provider": provider, "role": "default", "calls": 1, "cost": cost}
    return lambda peer: peer.answer(peer.accept(), usage=tokens | {"by_model": [entry]})


def completion(peer):
    """Answers as a model, with the user's message."""
    say(peer.json["messages"][-1]["content"])(peer)


def say(text, usage=USAGE, **more):
    choice = {"message": {"role": "assistant", "content": text, **more}, "finish_reason": "stop"}
    return lambda peer: peer.respond(200, {"choices": [choice], "usage": usage})


def call_tool(name):
    function = {"name": name, "arguments": "{}"}
    return say("", tool_calls=[{"id": "call_1", "type": "function", "function": function}])


def queries_of(server):
    return [request.json["query"] for request in server.requests]


def answers(outcomes):
    """Shows a failed item as its error, so that a failing test says why."""
    return [getattr(outcome, "answer", outcome) for outcome in outcomes]


def numbers(count):
    return [str(number) for number in range(count)]
