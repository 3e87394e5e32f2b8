"""The node's whole API."""

from typing import Self, TypeVar, Unpack

from astromesh_adk._agent.targets import require_endpoint
from astromesh_adk._client import lookups_async as lookups
from astromesh_adk._client.agents_async import Agents
from astromesh_adk._client.channels_async import Channels
from astromesh_adk._client.rag_async import Rag
from astromesh_adk._client.workflows_async import Workflows
from astromesh_adk._core.checks import check_timeout
from astromesh_adk._core.deadline import DEFAULT_TIMEOUT
from astromesh_adk._core.endpoint import ApiKey, ConnectionOptions, node_endpoint
from astromesh_adk._http.route import route_to
from astromesh_adk._http.tcp_asyncio import current_pools
from astromesh_adk._http.transport_async import send
from astromesh_adk.exceptions import ConfigurationError
from astromesh_node_api import models
from astromesh_node_api.api.system import get_health
from astromesh_node_api.types import Operation

T = TypeVar("T")


class AsyncNodeClient:
    """Manages a node. Without a `url`, it stays with the node that is connected at this point.

    Args:
        url: The node's base URL.
        api_key: The key for a gateway in front of it, or a function that returns the key.
        timeout: The seconds that each request may take, retries included.
        options: As on `connect`.

    Raises:
        ConfigurationError: There is no connection, or an argument is not valid.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: ApiKey | None = None,
        *,
        timeout: float | None = DEFAULT_TIMEOUT,
        **options: Unpack[ConnectionOptions],
    ) -> None:
        if url is None and (api_key or options):
            raise ConfigurationError("a client with its own key or options needs its own url")
        endpoint = require_endpoint() if url is None else node_endpoint(url, api_key, **options)
        self._endpoint = endpoint
        self._timeout = check_timeout(timeout)
        self.agents = Agents(endpoint, timeout)
        self.workflows = Workflows(endpoint, timeout)
        self.rag = Rag(endpoint, timeout)
        self.channels = Channels(endpoint, timeout)
        self.traces = lookups.Traces(endpoint, timeout)
        self.tools = lookups.Tools(endpoint, timeout)
        self.integrations = lookups.Integrations(endpoint, timeout)
        self.templates = lookups.Templates(endpoint, timeout)
        self.mesh = lookups.Mesh(endpoint, timeout)
        self.system = lookups.System(endpoint, timeout)

    async def send(self, operation: Operation[T]) -> T:
        """Runs any operation of `astromesh_node_api.api`, and returns its answer as it came.

        Raises:
            ConfigurationError: A name or value cannot be sent.
            RemoteUnavailableError: The node could not be reached.
            ConnectionLostError: The connection failed after the request was sent.
            RemoteTimeoutError: The timeout passed.
            RemoteError: The node answered with an error, or with something unreadable.
        """
        return await send(self._endpoint, operation, self._timeout)

    async def health(self) -> models.Health:
        """Returns the node's status and version."""
        return await self.send(get_health.build())

    async def aclose(self) -> None:
        """Closes the idle connections to this node. Calls in flight carry on."""
        pools = await current_pools()
        pools.close(route_to(self._endpoint))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._endpoint.url!r})"
