"""Decides whether a request to the tool endpoint may call a tool. No framework appears here."""

import logging
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import msgspec

from astromesh_adk._agent.definition import Definition, python_tools
from astromesh_adk._agent.targets import endpoint_in_effect
from astromesh_adk._app_tools.credential import Claims, secrets_for, verify
from astromesh_adk._app_tools.names import CALL_PATH
from astromesh_adk._app_tools.tree import served_tools, tool_owners
from astromesh_adk._core.endpoint import clean_secret
from astromesh_adk._tools.tool import Tool, is_withheld
from astromesh_adk.exceptions import ConfigurationError

logger = logging.getLogger("astromesh_adk")

MAX_BODY_BYTES = 2**20
_TOOL_IN_PATH = re.compile(rf"{CALL_PATH}/*([^/]*)/*$")


class Reply(NamedTuple):
    """An HTTP status, and a JSON body."""

    status: int
    body: bytes


def refusal(status: int, reason: str) -> Reply:
    return Reply(status, msgspec.json.encode({"error": reason}))


NOT_AUTHORIZED = refusal(401, "The credential is missing, wrong or expired.")
TOO_LARGE = refusal(413, f"The arguments are over {MAX_BODY_BYTES:,} bytes.")


@attrs.frozen(repr=False)
class Admitted:
    """A request that may call this tool. Its body has not been read yet."""

    agent: Definition
    tool: Tool[..., Any]
    claims: Claims


class ToolEndpoint:
    """The agents that an endpoint serves, with their sub-agents and team members."""

    def __init__(self, agents: Sequence[Definition], secret: str | None) -> None:
        if not agents or not all(isinstance(agent, Definition) for agent in agents):
            raise ConfigurationError("Pass each agent whose tools are to be served as an argument.")
        self._agents = agents
        self._owners = tool_owners(agents)
        self._secret = None if secret is None else clean_secret(secret, "secret")

    def admit(self, method: str, path: str, credential: str | None) -> Admitted | Reply:
        if method == "OPTIONS":  # a run asks whether a worker is free
            return Reply(200, b"{}")
        if method != "POST":
            return refusal(405, "A tool is called with POST.")
        claims = verify(credential or "", self._secrets())
        if claims is None or (agent := self._owners.get(claims.agent)) is None:
            return NOT_AUTHORIZED
        name = found[1] if (found := _TOOL_IN_PATH.search(path)) else ""
        if (tool := python_tools(agent).get(name)) is None:
            if any(name in python_tools(other) for other in self._owners.values()):
                return NOT_AUTHORIZED
            return refusal(404, f"There is no such tool. There are {list(served_tools(agent))}.")
        if is_withheld(tool):
            return refusal(403, "This tool is only ever proposed. Call it by its own name.")
        return Admitted(agent, tool, claims)

    def _secrets(self) -> list[str]:
        """Looks them up for each request, as `connect` may be called after the routes are made."""
        if self._secret:
            return [self._secret]
        agents = [*self._agents, *self._owners.values()]
        endpoints = {endpoint_in_effect(agent._bound) for agent in agents}
        given = {endpoint.tools_secret if endpoint else None for endpoint in endpoints}
        if not (secrets := [secret for one in given for secret in secrets_for(one)]):
            logger.error("The tool endpoint has no secret: pass tools_secret= to connect().")
        return secrets
