"""The providers, and how the chat API of each differs from OpenAI's."""

from typing import Any, Literal

import attrs

_OLD_LIMIT = {"max_completion_tokens": "max_tokens"}
_NEW_LIMIT = {"max_tokens": "max_completion_tokens"}


@attrs.frozen
class Provider:
    """One provider.

    Attributes:
        endpoint: Its usual base URL. Azure has one for each customer, in `endpoint_variable`.
        key_variable: The variable that holds its key.
        hosted: Whether it needs a key and charges for calls.
        names: Matches the start of the model names that need no "provider/" before them.
        hosts: Matches its hosts, if it has more than that of `endpoint`.
        paths: What follows a bare host: without an `api-version` in the URL, and with one.
        key_header: The header for the key, if that is not `Authorization`.
        price_list: Its id in genai-prices, where its URL does not tell.
        reports_cost: Whether its replies say what they cost.
        renames: Its own names for sampling parameters.
        renames_for: Matches the start of the model names that need `renames`.
        response_format: The strictest type of `response_format` that all its models take.
        stream_options: Whether it reports a stream's usage only when asked to.
        foreign_message: What it needs in a message with calls that another model wrote.
        foreign_call: What it needs in each of those calls.
    """

    endpoint: str
    key_variable: str | None
    hosted: bool = True
    names: str | None = None
    hosts: str | None = None
    endpoint_variable: str | None = None
    paths: tuple[str, str] = ("/v1", "/v1")
    key_header: str | None = None
    price_list: str | None = None
    reports_cost: bool = False
    renames: dict[str, str] = attrs.Factory(dict)
    renames_for: str = ""
    response_format: Literal["json_schema", "json_object"] | None = "json_schema"
    stream_options: bool = True
    foreign_message: dict[str, Any] = attrs.Factory(dict)
    foreign_call: dict[str, Any] = attrs.Factory(dict)


PROVIDERS = {
    "openai": Provider(
        "https://api.openai.com/v1",
        "OPENAI_API_KEY",
        names=r"gpt|chatgpt|chat-|o\d|codex|ft:",
        renames=_NEW_LIMIT,
        # Reasoning models only: other servers that go by "openai/" may know just the old name.
        renames_for=r"(ft:)?(o\d|gpt-(?![34]|oss)|codex)",
    ),
    "anthropic": Provider(
        "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", names="claude", response_format=None
    ),
    "azure": Provider(
        "",
        "AZURE_OPENAI_API_KEY",
        hosts=r".+\.(openai|cognitiveservices|services\.ai)\.azure\.com",
        endpoint_variable="AZURE_OPENAI_ENDPOINT",
        paths=("/openai/v1", "/openai/deployments/{model}"),
        key_header="api-key",
        renames=_NEW_LIMIT,
        renames_for=r"(?!mi[sn]|codestral)",  # the Mistral models there reject the new name
    ),
    "deepseek": Provider(
        "https://api.deepseek.com/v1",
        "DEEPSEEK_API_KEY",
        names="deepseek",
        renames=_OLD_LIMIT,
        response_format="json_object",
        foreign_message={"reasoning_content": ""},
    ),
    "gemini": Provider(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        names="gemini",
        price_list="google",
        foreign_call={
            "extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}
        },
    ),
    "groq": Provider(
        "https://api.groq.com/openai/v1",
        "GROQ_API_KEY",
        response_format="json_object",
        stream_options=False,
    ),
    "hf": Provider(
        "https://router.huggingface.co/v1", "HF_TOKEN", renames=_OLD_LIMIT, response_format=None
    ),
    "mistral": Provider(
        "https://api.mistral.ai/v1",
        "MISTRAL_API_KEY",
        names="(mis|minis|magis|codes|devs|pix)tral",
        renames=_OLD_LIMIT | {"seed": "random_seed"},
        stream_options=False,
    ),
    "openrouter": Provider("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", reports_cost=True),
    "ollama": Provider("http://localhost:11434/v1", None, hosted=False, renames=_OLD_LIMIT),
    "vllm": Provider("http://localhost:8000/v1", "VLLM_API_KEY", hosted=False),
    "llamacpp": Provider("http://localhost:8080/v1", "LLAMA_API_KEY", hosted=False),
}
