"""Where a node reaches an agent's Python tools, and the secret that signs its credentials."""

from collections.abc import Callable
from typing import Any

import attrs

from astromesh_adk._agent.definition import Definition
from astromesh_adk._core.endpoint import Endpoint

HOW_TO_SET_ADDRESS = (
    "To let the node call them in this app, serve them with tool_urls() or tools_app() and pass "
    "tools_url= to connect() (TOOLS_URL in Django's ASTROMESH setting), or use "
    "`with serve_tools(agent):`."
)


@attrs.frozen(eq=False)
class OpenServer:
    """A `serve_tools` block that is open.

    Attributes:
        agents: Those that it serves, sub-agents and team members included.
        runs: For each run in progress, the function that answers a call in that run's own mode.
    """

    agents: tuple[Definition, ...]
    url: str
    secret: str = attrs.field(repr=False)
    runs: dict[str, Callable[..., Any]] = attrs.field(factory=dict, repr=False)


open_servers: list[OpenServer] = []


def server_of(agent: Definition) -> OpenServer | None:
    """Returns the innermost open `serve_tools` block that serves this agent."""
    return next((server for server in open_servers[::-1] if agent in server.agents), None)


def tools_url(agent: Definition, endpoint: Endpoint | None) -> str | None:
    """Returns the address in effect for an agent on that node, or None if there is none."""
    if server := server_of(agent):
        return server.url
    return endpoint.tools_url if endpoint else None
