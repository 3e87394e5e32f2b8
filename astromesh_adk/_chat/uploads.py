"""Whether a message's files can reach every agent that is to see them."""

from collections.abc import Iterator

from astromesh_adk._agent.call import Call
from astromesh_adk._app_tools.address import tools_url
from astromesh_adk._app_tools.tree import agents_under, served_tools
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._remote.requests import check_via
from astromesh_adk._teams.members import member_call
from astromesh_adk._teams.team import Team
from astromesh_adk.exceptions import ConfigurationError


def uploads_to_nodes(call: Call) -> Iterator[tuple[Endpoint, Call]]:
    """Yields each call that takes the files to a node, or raises if a WebSocket cannot carry it."""
    agent = call.agent
    if isinstance(agent, Team):
        for index in range(len(agent.members) if agent.pattern in ("parallel", "swarm") else 1):
            yield from uploads_to_nodes(member_call(agent, call, index, None, call.timeout))
    elif isinstance(call.target, Endpoint):
        check_via(call)
        if tools_url(agent, call.target) and any(map(served_tools, agents_under([agent]))):
            raise ConfigurationError(
                f"The agent {agent.name!r} cannot take files on a node, as it has Python tools"
            )
        yield call.target, call
