"""A run on a node, for an agent with Python tools: a credential out, and their names back."""

import contextlib
import inspect
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import attrs
import msgspec

from astromesh_adk._agent.call import Call
from astromesh_adk._app_tools import board_async as board
from astromesh_adk._app_tools import names
from astromesh_adk._app_tools.address import OpenServer, server_of, tools_url
from astromesh_adk._app_tools.calling_async import answer
from astromesh_adk._app_tools.credential import Claims, fitted, secrets_for, sign
from astromesh_adk._app_tools.sinks_async import RedirectedSink, Sink
from astromesh_adk._app_tools.translation import Translator, not_yet_shown
from astromesh_adk._app_tools.tree import served_tools, tool_owners
from astromesh_adk._app_tools.unserved import check_needed_no_tools
from astromesh_adk._app_tools.workers import may_be_only_worker
from astromesh_adk._concurrency.tasks_asyncio import Returns
from astromesh_adk._concurrency.user_code_asyncio import Bridge
from astromesh_adk._core.chunks import new_id
from astromesh_adk._core.deadline import Deadline, queue_time
from astromesh_adk._core.endpoint import Endpoint, new_endpoint
from astromesh_adk._core.results import RunResult, StreamEvent
from astromesh_adk._http.secrets import mask
from astromesh_adk._http.transport_async import send
from astromesh_adk._observer.tracing import trace_carrier
from astromesh_adk.exceptions import ADKError, ConfigurationError, RemoteError, RemoteTimeoutError
from astromesh_node_api.types import Operation

RunOnNode: TypeAlias = Callable[[Endpoint, Call, Deadline, Sink | None], Returns[RunResult]]

_LONGEST_LIFE = 24 * 3600  # of a credential, for a run with no timeout
_BATCH_GRACE = 3600  # a batch's item waits for its turn after its credential is signed
_PROBE_SECONDS = 3
_SECOND_WORKER = (
    "A view that waits for a run needs a second worker or thread to answer the node's calls to its "
    "tools. Start the server with more (such as gunicorn --threads 8), and in an async view, use "
    "run() and not run_sync()."
)


async def run_with_app_tools(
    run: RunOnNode, endpoint: Endpoint, call: Call, deadline: Deadline, sink: Sink | None
) -> RunResult:
    owners = tool_owners([call.agent])
    if not owners:
        return check_needed_no_tools(await run(endpoint, call, deadline, sink))
    translator = Translator(call.agent, owners)
    url = tools_url(call.agent, endpoint)
    served = [name for name, agent in owners.items() if served_tools(agent)]
    if url and served:
        return await _ServedRun(endpoint, call, url, served, deadline, translator).run(run, sink)
    emit = sink.emit if sink else lambda *_: None
    renaming = sink and RedirectedSink(
        sink, lambda event, size: emit(translator.event(event), size)
    )
    result = await _translated(run, endpoint, call, deadline, renaming, translator)
    translator.result(check_needed_no_tools(result))
    return result


class _ServedRun:
    """A run during which the node may call the app."""

    def __init__(
        self,
        endpoint: Endpoint,
        call: Call,
        url: str,
        agents: list[str],
        deadline: Deadline,
        translator: Translator,
    ) -> None:
        if call.via == "websocket" or call.attachments:
            asked = "attachments" if call.attachments else "via='websocket'"
            raise ConfigurationError(
                f"The agent {call.agent.name!r} cannot take {asked} on a node: its Python tools "
                "need a credential, which a node's WebSocket does not carry."
            )
        self._endpoint = endpoint
        self._call = call
        self._url = url
        self._agents = agents
        self._deadline = deadline
        self._translator = translator
        self._server = server_of(call.agent)

    async def run(self, run: RunOnNode, sink: Sink | None) -> RunResult:
        secret = self._secret()
        claims = self._claims(live=sink is not None)
        credentials = {name: sign(self._narrowed(claims, name), secret) for name in self._agents}
        call = attrs.evolve(self._call, connections=self._connections(credentials))
        if not self._server and may_be_only_worker(
            blocking=not inspect.iscoroutinefunction(answer)
        ):
            await self._require_free_worker()
        if claims.query is None:
            await board.leave_query(claims, call.query)
        replayed: list[StreamEvent] = []
        held = sink and RedirectedSink(sink, lambda event, size: replayed.append(event))
        live = sink and board.LiveCalls(claims, sink, call.tool_results)
        try:
            with _answering(self._server, claims.run):
                result = await _translated(
                    run, self._endpoint, call, self._deadline, held, self._translator
                )
            if failures := self._translator.result(result):
                _hide(list(credentials.values()), result, failures)
            if live:
                await live.finish()
            _check_calls_arrived(result, failures, self._url)
        except BaseException:
            if live:
                live.cancel()
            await board.revoke(claims)
            raise
        if claims.query is None:
            await board.forget_query(claims)
        if sink and live:
            for event in not_yet_shown(list(map(self._translator.event, replayed)), live.shown):
                sink.emit(event)
        return result

    def _secret(self) -> str:
        if self._server:
            return self._server.secret
        if secrets := secrets_for(self._endpoint.tools_secret):
            return secrets[0]
        raise ConfigurationError(
            "tools_url needs a tools_secret, with which each run signs who it is for. There is no "
            "default: make one with secrets.token_urlsafe(), and give every worker the same."
        )

    def _claims(self, live: bool) -> Claims:
        call = self._call
        seconds = self._deadline.left() + (_BATCH_GRACE if queue_time.get(None) else 0)
        claims = Claims(
            run=new_id(),
            agent=call.agent.name,
            session=call.session_id,
            origin=call.origin,
            context=dict(call.context or {}),
            expires=time.time() + (_LONGEST_LIFE if call.timeout is None else seconds),
            query=call.query,
            live=live,
            trace=trace_carrier(),
        )
        return fitted(claims)

    @staticmethod
    def _narrowed(claims: Claims, agent: str) -> Claims:
        if agent == claims.agent:
            return claims
        # As in a local run, a sub-agent is asked by an agent, and its steps are not streamed.
        return msgspec.structs.replace(claims, agent=agent, origin="agent", live=False)

    def _connections(self, credentials: Mapping[str, str]) -> dict[str, Any]:
        connections = dict(self._call.connections or {})
        for agent, credential in credentials.items():
            if (name := names.connection_name(agent)) in connections:
                raise ConfigurationError(f"connections cannot set {name!r}: the run sets it")
            # The `http` integration reads the first name, and an `api` tool the second.
            keys = dict.fromkeys(("api_key", "credential"), credential)
            connections[name] = {"base_url": self._url + names.CALL_PATH, **keys}
        return connections

    async def _require_free_worker(self) -> None:
        """Asks the address itself, since another process may be serving it."""
        app = new_endpoint(self._url, {}, verify=self._endpoint.verify, proxy=False)
        probe: Operation[Any] = Operation(method="OPTIONS", path=names.CALL_PATH, result_type=Any)
        try:
            await send(app, probe, _PROBE_SECONDS)
        except RemoteError as error:
            # Any other failure says nothing: the address only has to work from the node.
            if isinstance(error, RemoteTimeoutError) and error.status is None:
                raise ConfigurationError(
                    f"No worker answers at {self._url} while this one waits. {_SECOND_WORKER}"
                ) from None


@contextlib.contextmanager
def _answering(server: OpenServer | None, run_id: str) -> Iterator[None]:
    """Has `serve_tools` call this run's tools in its mode, so that an async one gets its loop."""
    runs = server.runs if server else {}
    with contextlib.closing(Bridge()) as bridge:
        runs[run_id] = bridge.wrap(answer)
        try:
            yield
        finally:
            del runs[run_id]


async def _translated(
    run: RunOnNode,
    endpoint: Endpoint,
    call: Call,
    deadline: Deadline,
    sink: Sink | None,
    translator: Translator,
) -> RunResult:
    """Runs the call, and translates what there is of a run that fails."""
    try:
        return await run(endpoint, call, deadline, sink)
    except ADKError as error:
        if error.result:
            translator.result(error.result)
        raise


def _hide(credentials: list[str], result: RunResult, failures: dict[str, str]) -> None:
    """A wrong address may lead to a server whose error page repeats the request's headers."""
    result.answer, result.steps, result.trace, masked = mask(
        [result.answer, result.steps, result.trace, failures], credentials
    )
    failures.update(masked)


def _check_calls_arrived(result: RunResult, failures: Mapping[str, str], url: str) -> None:
    for tool, reason in failures.items():
        if reason.startswith("ReadTimeout"):
            hint = f"A node waits 30 seconds for a tool, which may still finish. {_SECOND_WORKER}"
        elif reason.startswith("HTTP 401"):
            hint = f"The app at {url} has to serve this agent, with the same secret and clock."
        else:
            hint = f"Check that the node can reach the app's tools at exactly {url}."
        message = f"The node could not call the tool {tool!r} ({reason[:200].strip()}). {hint}"
        error = RemoteError(message, url=result.metadata["remote"])
        error.result = result
        raise error
