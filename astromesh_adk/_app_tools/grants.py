"""What one run gives a node, so that it can call the app's tools."""

import functools
import time
from collections.abc import Callable, Iterator, Mapping

import msgspec

from astromesh_adk._agent.call import Call
from astromesh_adk._app_tools import names
from astromesh_adk._app_tools.address import server_of
from astromesh_adk._app_tools.credential import LONGEST_LIFE, Claims, fitted, secrets_for, sign
from astromesh_adk._app_tools.tree import outer_request
from astromesh_adk._app_tools.workers import SECOND_WORKER
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.ids import new_id
from astromesh_adk._core.results import RunResult
from astromesh_adk._core.traces import all_steps
from astromesh_adk._core.typed_json import pack
from astromesh_adk._http.secrets import mask
from astromesh_adk._observer.tracing import trace_carrier
from astromesh_adk.exceptions import ConfigurationError, RemoteError


class Grant:
    """A run's credentials, one for each of the `agents` whose tools are served at `url`.

    Attributes:
        query: What the tools get as `ctx.query`.
        claims: What the newest credential says.
        connections: The caller's own connections, and one for each agent.
    """

    def __init__(
        self,
        call: Call,
        endpoint: Endpoint,
        url: str,
        agents: list[str],
        deadline: Deadline,
        *,
        live: bool,
    ) -> None:
        if call.via == "websocket" or call.attachments:
            asked = "attachments" if call.attachments else "via='websocket'"
            raise ConfigurationError(
                f"The agent {call.agent.name!r} cannot take {asked} on a node: its Python tools "
                "need a credential, which a node's WebSocket does not carry."
            )
        self.url = url
        self._deadline = deadline
        self._secret = _secret(call, endpoint)
        self._credentials: list[str] = []
        self.query, session_id = outer_request(call)
        claims = Claims(
            run=new_id(),
            agent=call.agent.name,
            session=session_id,
            origin=call.origin,
            context=pack(call.context or {}),
            expires=self._expiry(),
            query=self.query,
            live=live,
            trace=trace_carrier(),
        )
        self.claims = fitted(claims)
        self.connections = dict(call.connections or {})
        for agent in agents:
            if (name := names.connection_name(agent)) in self.connections:
                raise ConfigurationError(f"connections cannot set {name!r}: the run sets it")
            self.connections[name] = _Connection(url, functools.partial(self._sign, agent))

    def hide_in(self, result: RunResult) -> None:
        """Masks the credentials, which an error page at a wrong address may have repeated."""
        shown = [result.answer, result.steps, result.trace]
        result.answer, result.steps, result.trace = mask(shown, self._credentials)

    def echoed_by(self, result: RunResult) -> dict[str, str]:
        """Returns the calls whose reply held a credential, which no tool of ours ever sees."""
        return {
            str(step.get("action")): "the reply repeated the request"
            for _, step in all_steps(result.steps, result.trace)
            if any(credential in str(step.get("observation")) for credential in self._credentials)
        }

    def call_failed(self, result: RunResult, tool: str, reason: str) -> RemoteError:
        """Returns the error for a run whose node got no answer from this tool."""
        reason = mask(reason, self._credentials)[:250].strip()
        if reason.startswith("ReadTimeout"):
            hint = f"A node waits 30 s for a tool, which may still finish. {SECOND_WORKER}"
        elif reason.startswith("HTTP 401"):
            hint = f"The app at {self.url} has to serve this agent, with the same secret."
        elif reason.startswith(f"HTTP {names.NO_CONTEXT}"):
            hint = "The worker that got the call could not make the tool's ctx."
        elif "Blocked:" in reason:
            hint = f"The agent was deployed for a public address, and {self.url} is not one."
        else:
            hint = f"Check that the node can reach the app's tools at exactly {self.url}."
        message = f"The node could not call the tool {tool!r} ({reason}). {hint}"
        error = RemoteError(message, url=result.metadata["remote"])
        error.result = result
        return error

    def _expiry(self) -> float:
        return time.time() + min(self._deadline.left(), LONGEST_LIFE)

    def _sign(self, agent: str) -> str:
        claims = self.claims = msgspec.structs.replace(self.claims, expires=self._expiry())
        if agent != claims.agent:
            # As in a local run, a sub-agent is asked by an agent, and its steps are not streamed.
            claims = msgspec.structs.replace(claims, agent=agent, origin="agent", live=False)
        self._credentials.append(credential := sign(claims, self._secret))
        return credential


class _Connection(Mapping[str, str]):
    """Signs its credential as each request is sent, since a batch moves the deadline until then."""

    # The node's `http` integration reads `api_key`, and an `api` tool reads `credential`.
    _KEYS = ("base_url", "api_key", "credential")

    def __init__(self, url: str, sign: Callable[[], str]) -> None:
        self._base_url = url + names.CALL_PATH
        self._sign = sign

    def __getitem__(self, key: str) -> str:
        if key not in self._KEYS:
            raise KeyError(key)
        return self._base_url if key == "base_url" else self._sign()

    def __iter__(self) -> Iterator[str]:
        return iter(self._KEYS)

    def __len__(self) -> int:
        return len(self._KEYS)


def _secret(call: Call, endpoint: Endpoint) -> str:
    if server := server_of(call.agent):
        return server.secret
    if secrets := secrets_for(endpoint.tools_secret):
        return secrets[0]
    raise ConfigurationError(
        "tools_url needs a tools_secret, with which each run signs whom it is for. There is no "
        "default: make one with secrets.token_urlsafe(), and give every worker the same."
    )
