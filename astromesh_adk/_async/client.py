"""The node's whole API."""

from typing import Self, TypeVar, Unpack

from astromesh_adk._async.resources import lookups
from astromesh_adk._async.resources.agents import Agents
from astromesh_adk._async.resources.channels import Channels
from astromesh_adk._async.resources.rag import Rag
from astromesh_adk._async.resources.workflows import Workflows
from astromesh_adk._async.transport import send
from astromesh_adk._io.aio.network import current_pool
from astromesh_adk._io.route import route_to
from astromesh_adk._values.checks import check_timeout
from astromesh_adk._values.connection import ConnectionOptions, node_connection
from astromesh_adk._values.deadline import DEFAULT_TIMEOUT
from astromesh_adk._values.targets import require_connection
from astromesh_adk.exceptions import ConfigurationError
from astromesh_node_api import models
from astromesh_node_api.api.system import get_health
from astromesh_node_api.types import Operation

T = TypeVar("T")


class AsyncNodeClient:
    """Manages a node. With no `url`, it keeps the connection that is in effect when it is made.

    Args:
        url: The node's base URL.
        api_key: The key for a gateway in front of it.
        timeout: The seconds that each request may take, retries included.
        options: As on `connect`.

    Raises:
        ConfigurationError: There is no connection, or an argument is not valid.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float | None = DEFAULT_TIMEOUT,
        **options: Unpack[ConnectionOptions],
    ) -> None:
        if url is None and (api_key or options):
            raise ConfigurationError("a client with its own key or options needs its own url")
        connection = (
            require_connection() if url is None else node_connection(url, api_key, **options)
        )
        self._connection = connection
        self._timeout = check_timeout(timeout)
        self.agents = Agents(connection, timeout)
        self.workflows = Workflows(connection, timeout)
        self.rag = Rag(connection, timeout)
        self.channels = Channels(connection, timeout)
        self.traces = lookups.Traces(connection, timeout)
        self.tools = lookups.Tools(connection, timeout)
        self.integrations = lookups.Integrations(connection, timeout)
        self.templates = lookups.Templates(connection, timeout)
        self.mesh = lookups.Mesh(connection, timeout)
        self.system = lookups.System(connection, timeout)

    async def send(self, operation: Operation[T]) -> T:
        """Runs any operation of `astromesh_node_api.api`, and gives its answer as it came.

        Raises:
            ConfigurationError: A name or value cannot be sent.
            RemoteUnavailableError: The node could not be reached.
            ConnectionLostError: The connection failed after the request was sent.
            RemoteTimeoutError: The timeout passed.
            RemoteError: The node answered with an error, or with something unreadable.
        """
        return await send(self._connection, operation, self._timeout)

    async def health(self) -> models.Health:
        """The node's status and version. Raises what `send` does."""
        return await self.send(get_health.build())

    async def aclose(self) -> None:
        """Closes the idle connections to this node. Calls in flight carry on. Raises nothing."""
        pool, route = await current_pool(), route_to(self._connection)
        while lane := pool.take(route):
            lane.drop()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._connection.url!r})"
