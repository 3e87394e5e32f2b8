"""From "provider/model" and `model_config` to an endpoint, a key's name and parameters."""

import functools
import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import attrs
import msgspec

from astromesh_adk._agent.definition import Definition
from astromesh_adk._core.checks import check_timeout
from astromesh_adk._core.endpoint import (
    ConnectionOptions,
    Endpoint,
    clean_key,
    clean_url,
    new_endpoint,
)
from astromesh_adk.exceptions import ConfigurationError, RemoteError

# Each provider's endpoint, its key's variable, and whether it needs that key.
PROVIDERS = {
    "openai": ("https://api.openai.com/v1", "OPENAI_API_KEY", True),
    "anthropic": ("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", True),
    "ollama": ("http://localhost:11434/v1", None, False),
    "vllm": ("http://localhost:8000/v1", "VLLM_API_KEY", False),
    "llamacpp": ("http://localhost:8080/v1", "LLAMA_API_KEY", False),
}
_SAMPLING = {
    "frequency_penalty",
    "max_completion_tokens",
    "max_tokens",
    "presence_penalty",
    "reasoning_effort",
    "seed",
    "stop",
    "temperature",
    "top_k",
    "top_p",
}
_SETTINGS = {"endpoint", "api_key_env", "prices", "extra_body", "timeout"}


class Prices(msgspec.Struct, forbid_unknown_fields=True):
    """For a million tokens."""

    input: float = 0.0
    output: float = 0.0


@attrs.frozen
class Model:
    provider: str
    name: str
    endpoint: str
    key_variable: str | None
    key_required: bool
    parameters: dict[str, Any]
    prices: Prices
    timeout: float | None

    def __str__(self) -> str:
        return f"{self.provider}/{self.name}"

    @property
    def has_token_limit(self) -> bool:
        return any(map(self.parameters.get, ("max_tokens", "max_completion_tokens")))

    def connection(self, options: ConnectionOptions) -> Endpoint:
        variable = self.key_variable or ""
        key = clean_key(os.environ.get(variable), variable)
        if self.key_required and not key:
            raise ConfigurationError(f"{self} needs a key: set the variable {variable}")
        return _cached_endpoint(self.endpoint, key, *options.items())

    def failure(self, error: RemoteError) -> str:
        keyless = error.status in (401, 403) and not self.key_required
        advice = " To send this endpoint a key, set model_config['api_key_env']." * keyless
        return f"{self} failed: {error}{advice}"


def models_of(agent: Definition) -> list[Model]:
    """The agent's model, then its fallback if it has one."""
    if not agent.model:
        raise ConfigurationError(
            f"The agent {agent.name!r} has no model to run or deploy. To run the agent of that "
            "name on a node, call connect(url, api_key) first, or use remote() or bind()."
        )
    config = dict(agent.model_config or {})
    own = config.pop("fallback", {})
    primary = _model(agent.model, config)
    if not agent.fallback_model:
        if own:
            raise ConfigurationError("model_config has 'fallback', but there is no fallback_model")
        return [primary]
    # An endpoint and its key belong to one provider, and prices to one model.
    inherited = set(_SAMPLING)
    if _split(agent.fallback_model)[0] == primary.provider and "endpoint" not in own:
        inherited |= _SETTINGS - {"prices"}
    shared = {key: value for key, value in config.items() if key in inherited}
    return [primary, _model(agent.fallback_model, shared | own)]


def _split(model: str) -> tuple[str, str]:
    provider, slash, name = model.strip().partition("/")
    provider, name = (provider.lower(), name) if slash else ("openai", provider)
    if provider not in PROVIDERS or not name:
        raise ConfigurationError(
            f"{model!r} is not 'provider/model' with one of {', '.join(PROVIDERS)}. For another "
            "server, use 'openai/MODEL' with model_config={'endpoint': ...}."
        )
    return provider, name


def _model(model: str, config: Mapping[str, Any]) -> Model:
    if unknown := config.keys() - _SAMPLING - _SETTINGS:
        raise ConfigurationError(
            f"model_config has no {', '.join(sorted(unknown))}. It takes endpoint, api_key_env "
            "(a variable's name), prices, fallback, sampling parameters and extra_body."
        )
    provider, name = _split(model)
    usual_endpoint, variable, required = PROVIDERS[provider]
    endpoint = _endpoint(config.get("endpoint") or usual_endpoint)
    if required and endpoint != usual_endpoint:
        variable, required = None, False  # a hosted provider's key goes to that host only
    if named := config.get("api_key_env"):
        # Errors repeat the name, so make sure that it is one.
        if not re.fullmatch(r"[A-Z_][A-Z\d_]*", str(named)) and str(named) not in os.environ:
            raise ConfigurationError("api_key_env takes a set variable's name, not the key")
        variable, required = named, True
    try:
        prices = msgspec.convert(config.get("prices", {}), Prices)
    except msgspec.ValidationError as error:
        raise ConfigurationError(f"prices takes 'input' and 'output': {error}") from None
    sampling = {key: value for key, value in config.items() if key in _SAMPLING}
    parameters = sampling | dict(config.get("extra_body", {}))
    timeout = check_timeout(config.get("timeout"), "model_config['timeout']")
    return Model(provider, name, endpoint, variable, required, parameters, prices, timeout)


@functools.lru_cache(maxsize=64)
def _endpoint(url: str) -> str:
    url = clean_url(url, "the model's endpoint")
    return url if urlsplit(url).path else f"{url}/v1"


@functools.lru_cache(maxsize=64)
def _cached_endpoint(endpoint: str, key: str, *options: tuple[str, Any]) -> Endpoint:
    credentials = {"Authorization": f"Bearer {key}"} if key else {}
    return new_endpoint(endpoint, credentials, **dict(options))
