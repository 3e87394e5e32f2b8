"""What one run gives a node, so that it can call the app's tools."""

import time
from collections.abc import Mapping
from typing import Any

import attrs
import msgspec

from astromesh_adk._agent.call import Call
from astromesh_adk._app_tools import names
from astromesh_adk._app_tools.address import server_of
from astromesh_adk._app_tools.credential import Claims, fitted, secrets_for, sign
from astromesh_adk._app_tools.unserved import all_steps
from astromesh_adk._app_tools.workers import SECOND_WORKER
from astromesh_adk._core.chunks import new_id
from astromesh_adk._core.deadline import Deadline, queue_time
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.results import RunResult
from astromesh_adk._guardrails.filters import admitted_query
from astromesh_adk._http.secrets import mask
from astromesh_adk._observer.tracing import trace_carrier
from astromesh_adk.exceptions import ConfigurationError, RemoteError

_LONGEST_LIFE = 24 * 3600  # for a run with no timeout
_BATCH_GRACE = 3600  # a batch's item waits for its turn after its credential is signed


@attrs.frozen(repr=False)
class Grant:
    """A run's credentials, one for each agent with tools, among the caller's own connections."""

    url: str
    claims: Claims
    credentials: list[str]
    connections: dict[str, Any]

    def hide_in(self, result: RunResult) -> None:
        """A wrong address may lead to a server whose error page repeats the request's headers."""
        shown = [result.answer, result.steps, result.trace]
        result.answer, result.steps, result.trace = mask(shown, self.credentials)

    def echoed_by(self, result: RunResult) -> dict[str, str]:
        """Returns the calls whose reply held a credential, which no tool of ours ever sees."""
        return {
            str(step.get("action")): "the reply repeated the request"
            for _, step in all_steps(result, "")
            if any(credential in str(step.get("observation")) for credential in self.credentials)
        }

    def check_arrived(self, result: RunResult, failures: Mapping[str, str]) -> None:
        """Raises for the first of the calls that never reached their tools."""
        for tool, reason in mask(dict(failures), self.credentials).items():
            if reason.startswith("ReadTimeout"):
                hint = f"A node waits 30 s for a tool, which may still finish. {SECOND_WORKER}"
            elif reason.startswith("HTTP 401"):
                hint = f"The app at {self.url} has to serve this agent, with the same secret."
            elif "Blocked:" in reason:
                hint = f"The agent was deployed for a public address, and {self.url} is not one."
            else:
                hint = f"Check that the node can reach the app's tools at exactly {self.url}."
            message = f"The node could not call the tool {tool!r} ({reason[:200].strip()}). {hint}"
            error = RemoteError(message, url=result.metadata["remote"])
            error.result = result
            raise error


def new_grant(
    call: Call, endpoint: Endpoint, url: str, agents: list[str], deadline: Deadline, *, live: bool
) -> Grant:
    if call.via == "websocket" or call.attachments:
        asked = "attachments" if call.attachments else "via='websocket'"
        raise ConfigurationError(
            f"The agent {call.agent.name!r} cannot take {asked} on a node: its Python tools need a "
            "credential, which a node's WebSocket does not carry."
        )
    secret, claims = _secret(call, endpoint), _claims(call, deadline, live)
    credentials, connections = [], dict(call.connections or {})
    for agent in agents:
        if (name := names.connection_name(agent)) in connections:
            raise ConfigurationError(f"connections cannot set {name!r}: the run sets it")
        # As in a local run, a sub-agent is asked by an agent, and its steps are not streamed.
        narrowed = msgspec.structs.replace(claims, agent=agent, origin="agent", live=False)
        credentials.append(sign(claims if agent == claims.agent else narrowed, secret))
        # The `http` integration reads the first name, and an `api` tool the second.
        keys = dict.fromkeys(("api_key", "credential"), credentials[-1])
        connections[name] = {"base_url": url + names.CALL_PATH, **keys}
    return Grant(url, claims, credentials, connections)


def _secret(call: Call, endpoint: Endpoint) -> str:
    if server := server_of(call.agent):
        return server.secret
    if secrets := secrets_for(endpoint.tools_secret):
        return secrets[0]
    raise ConfigurationError(
        "tools_url needs a tools_secret, with which each run signs whom it is for. There is no "
        "default: make one with secrets.token_urlsafe(), and give every worker the same."
    )


def _claims(call: Call, deadline: Deadline, live: bool) -> Claims:
    seconds = deadline.left() + (_BATCH_GRACE if queue_time.get(None) else 0)
    claims = Claims(
        run=new_id(),
        agent=call.agent.name,
        session=call.session_id,
        origin=call.origin,
        context=dict(call.context or {}),
        expires=time.time() + min(seconds, _LONGEST_LIFE),
        query=admitted_query(call.agent.guardrails, call.query),
        live=live,
        trace=trace_carrier(),
    )
    return fitted(claims)
