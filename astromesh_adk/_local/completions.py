"""What a chat API sends: a whole reply, or one event of a streamed one."""

from typing import Annotated, Any

import msgspec

_Count = Annotated[int, msgspec.Meta(le=10**12)] | None


class _TokenDetails(msgspec.Struct):
    cached_tokens: _Count = None
    reasoning_tokens: _Count = None


class ChatUsage(msgspec.Struct):
    prompt_tokens: _Count = None
    completion_tokens: _Count = None
    total_tokens: _Count = None
    prompt_tokens_details: _TokenDetails | None = None
    completion_tokens_details: _TokenDetails | None = None
    cost: Any = None
    cost_details: Any = None
    is_byok: bool | None = None

    @property
    def tokens(self) -> tuple[int, int, int]:
        """The input, output and cached tokens."""
        counts = (
            self.prompt_tokens,
            self.completion_tokens,
            (self.prompt_tokens_details or _TokenDetails()).cached_tokens,
            (self.completion_tokens_details or _TokenDetails()).reasoning_tokens,
        )
        tokens_in, tokens_out, cached, reasoning = (max(count or 0, 0) for count in counts)
        # Gemini and xAI bill reasoning as output, but leave it out of `completion_tokens`.
        if reasoning > tokens_out:
            tokens_out += reasoning
        if tokens_in and self.total_tokens:
            tokens_out = max(tokens_out, self.total_tokens - tokens_in)
        return tokens_in, tokens_out, cached

    @property
    def reported_cost(self) -> float | None:
        cost = self.cost.get("total_cost") if isinstance(self.cost, dict) else self.cost
        if not isinstance(cost, int | float) or cost < 0:
            return None
        match self.is_byok, self.cost_details:
            # With the customer's own key, OpenRouter's `cost` is only its fee.
            case True, {"upstream_inference_cost": int(upstream) | float(upstream)}:
                return float(cost + upstream)
        return float(cost)


class Choice(msgspec.Struct):
    """The fields of a message stay undecoded, because any of them may be the provider's own."""

    index: int | None = None
    message: dict[str, msgspec.Raw] | None = None
    delta: dict[str, msgspec.Raw] | None = None
    finish_reason: str | None = None
    error: Any = None


class _Groq(msgspec.Struct):
    usage: ChatUsage | None = None
    error: Any = None


class Completion(msgspec.Struct):
    object: str | None = None
    choices: list[Choice] | None = None
    usage: ChatUsage | None = None
    error: Any = None
    x_groq: _Groq | None = None


# Not strict, because some servers write a count as 3.0.
decode_completion = msgspec.json.Decoder(Completion, strict=False).decode
