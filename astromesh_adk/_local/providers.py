"""From "provider/model" and `model_config` to an endpoint, a key's name and parameters."""

import functools
import os
import re
from collections.abc import Mapping
from typing import Annotated, Any
from urllib.parse import quote, urlsplit

import attrs
import msgspec

from astromesh_adk._agent.definition import Definition
from astromesh_adk._core.checks import check_timeout, require_text
from astromesh_adk._core.endpoint import (
    ConnectionOptions,
    Endpoint,
    clean_key,
    clean_url,
    new_endpoint,
)
from astromesh_adk._core.prices import list_price
from astromesh_adk._local.provider_table import PROVIDERS, Provider
from astromesh_adk.exceptions import ConfigurationError, RemoteError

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
_SERVER_SETTINGS = {"endpoint", "api_key_env", "extra_body"}
_Price = Annotated[float, msgspec.Meta(ge=0, le=1e12)]


class Prices(msgspec.Struct, forbid_unknown_fields=True):
    """Dollars for a million tokens."""

    input: _Price = 0.0
    output: _Price = 0.0


@attrs.frozen
class Model:
    """A model, with everything that a request to it needs.

    Attributes:
        api: The provider whose API the endpoint has. That is not always `provider`, because
            "openai/" with an endpoint can lead anywhere.
        query: The query of each request's URL.
    """

    provider: str
    name: str
    api: Provider
    endpoint: str
    query: dict[str, str]
    key_variable: str | None
    key_required: bool
    parameters: dict[str, Any]
    prices: Prices | None
    timeout: float | None

    def __str__(self) -> str:
        return f"{self.provider}/{self.name}"

    @property
    def has_token_limit(self) -> bool:
        return any(map(self.parameters.get, ("max_tokens", "max_completion_tokens")))

    @property
    def is_free(self) -> bool:
        return self.prices == Prices() if self.prices else not self.api.hosted

    @property
    def needs_list_price(self) -> bool:
        return self.api.hosted and not self.prices

    def price(self, tokens_in: float, tokens_out: float, tokens_cached: float = 0) -> float | None:
        """Returns the dollars for one request, or None if they are unknown."""
        if self.prices:
            return (tokens_in * self.prices.input + tokens_out * self.prices.output) / 1e6
        if self.is_free:
            return 0.0
        seller = self.api.price_list or self.provider
        return list_price(
            self.name, tokens_in, tokens_out, tokens_cached, provider=seller, url=self.endpoint
        )

    def connection(self, options: ConnectionOptions) -> Endpoint:
        variable = self.key_variable or ""
        key = clean_key(os.environ.get(variable), variable)
        if self.key_required and not key:
            raise ConfigurationError(f"{self} needs a key: set the variable {variable}")
        # Azure's unversioned API takes a bearer token too, so "openai/" sends one there.
        header = (self.api if self.query else PROVIDERS[self.provider]).key_header
        return _cached_endpoint(self.endpoint, header, key, *options.items())

    def failure(self, error: RemoteError) -> str:
        keyless = error.status in (401, 403) and not self.key_required
        advice = " To send this endpoint a key, set model_config['api_key_env']." * keyless
        return f"{self} failed: {error}{advice}"


def models_of(agent: Definition) -> list[Model]:
    """Returns the agent's model, and then its fallback if it has one."""
    if not agent.model:
        raise ConfigurationError(
            f"The agent {agent.name!r} has no model to run or deploy. To run the agent of that "
            "name on a node, call connect(url, api_key) first, or use remote() or bind()."
        )
    config = _settings(agent.model_config, "model_config")
    own = _settings(config.pop("fallback", None), "model_config['fallback']")
    primary = _model(*_split(agent.model, "endpoint" in config), config)
    if not agent.fallback_model:
        if own:
            raise ConfigurationError("model_config has 'fallback', but there is no fallback_model")
        return [primary]
    is_gateway = primary.provider == "openai" and "endpoint" in config
    provider, name = _split(agent.fallback_model, is_gateway or "endpoint" in own)
    # An endpoint and its key belong to one provider, and prices to one model.
    inherited = _SAMPLING | {"timeout"}
    if provider == primary.provider and "endpoint" not in own:
        inherited |= _SERVER_SETTINGS
    shared = {key: value for key, value in config.items() if key in inherited}
    return [primary, _model(provider, name, shared | own)]


def unpriced_models(agent: Definition) -> list[str]:
    """Names the agent's models whose calls would have a cost of None in a local run."""
    return [
        str(model)
        for model in (models_of(agent) if agent.model else ())
        if not model.api.reports_cost and model.price(1, 1) is None
    ]


def _settings(given: object, name: str) -> dict[str, Any]:
    if not isinstance(given, Mapping | None):
        raise ConfigurationError(f"{name} must be a mapping, not {type(given).__name__}")
    return dict(given or {})


def _split(model: str, has_endpoint: bool) -> tuple[str, str]:
    """A bare name belongs to the provider that names its models so, or to the given endpoint."""
    provider, slash, name = require_text(model, "model").strip().partition("/")
    if not slash:
        name = provider
        makers = (key for key, row in PROVIDERS.items() if _starts(row.names, name))
        provider = "openai" if has_endpoint else next(makers, "")
    if provider.lower() not in PROVIDERS or not name:
        raise ConfigurationError(
            f"{model!r} is not 'provider/model' with one of {', '.join(PROVIDERS)}. For another "
            "server, use 'openai/MODEL' with model_config={'endpoint': ...}."
        )
    return provider.lower(), name


def _starts(pattern: str | None, name: str) -> bool:
    return pattern is not None and re.match(pattern, name.lower()) is not None


def _model(provider: str, name: str, config: Mapping[str, Any]) -> Model:
    if unknown := config.keys() - _SAMPLING - _SERVER_SETTINGS - {"prices", "timeout"}:
        raise ConfigurationError(
            f"model_config has no {', '.join(sorted(map(str, unknown)))}. It takes endpoint, "
            "api_key_env (a variable's name), prices, timeout, fallback, sampling parameters "
            "and extra_body."
        )
    api, endpoint, version = _locate(provider, name, _given_endpoint(provider, config))
    key_variable, key_required = _key(PROVIDERS[provider], endpoint, config.get("api_key_env"))
    try:
        prices: Prices | None = msgspec.convert(config.get("prices") or None, Prices | None)
    except msgspec.ValidationError as error:
        raise ConfigurationError(f"prices takes 'input' and 'output': {error}") from None
    renames = api.renames if _starts(api.renames_for, name) else {}
    sampling = {renames.get(key, key): value for key, value in config.items() if key in _SAMPLING}
    return Model(
        provider=provider,
        name=name,
        api=api,
        endpoint=endpoint,
        query={"api-version": version} if version else {},
        key_variable=key_variable,
        key_required=key_required,
        parameters=sampling | _settings(config.get("extra_body"), "model_config['extra_body']"),
        prices=prices,
        timeout=check_timeout(config.get("timeout"), "model_config['timeout']"),
    )


def _given_endpoint(provider: str, config: Mapping[str, Any]) -> str:
    row = PROVIDERS[provider]
    if "endpoint" in config:
        # Most likely an unset variable, and the prompt must not go to the usual host instead.
        if not config["endpoint"]:
            raise ConfigurationError("model_config['endpoint'] is empty: set it, or leave it out")
        return require_text(config["endpoint"], "model_config['endpoint']")
    if url := row.endpoint or os.environ.get(row.endpoint_variable or ""):
        return url
    raise ConfigurationError(
        f"{provider} needs an endpoint: set model_config['endpoint'] or {row.endpoint_variable}"
    )


@functools.lru_cache(maxsize=64)
def _locate(provider: str, name: str, url: str) -> tuple[Provider, str, str | None]:
    """Returns whose API is at a URL, its base URL, and its `api-version`."""
    versioned = re.fullmatch(r"([^?]*)\?api-version=([\w.-]+)\s*", url)
    url, version = versioned.groups() if versioned else (url, None)
    url = clean_url(url, "the model's endpoint").removesuffix("/chat/completions")
    host, path = urlsplit(url).hostname or "", urlsplit(url).path
    api = PROVIDERS["azure" if version else provider]
    for row in PROVIDERS.values():
        usual_host = urlsplit(row.endpoint).hostname or ""
        if row.hosted and re.fullmatch(row.hosts or re.escape(usual_host), host):
            api = row
    if not path:
        url += api.paths[bool(version)].format(model=quote(name, safe=""))
    return api, url, version


def _key(row: Provider, endpoint: str, named: object) -> tuple[str | None, bool]:
    """Returns the variable that holds the key, and whether it has to be set."""
    if named:
        # Errors repeat the name, so make sure that it is one.
        if not re.fullmatch(r"[A-Z_][A-Z\d_]*", str(named)) and str(named) not in os.environ:
            raise ConfigurationError("api_key_env takes a set variable's name, not the key")
        return str(named), True
    if row.hosted and row.endpoint not in ("", endpoint):
        return None, False  # a hosted provider's key goes to that host only
    return row.key_variable, row.hosted


@functools.lru_cache(maxsize=64)
def _cached_endpoint(url: str, header: str | None, key: str, *options: tuple[str, Any]) -> Endpoint:
    credentials = {header: key} if header else {"Authorization": f"Bearer {key}"}
    return new_endpoint(url, credentials if key else {}, **dict(options))
