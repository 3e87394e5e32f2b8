"""`serve_tools`: the tool endpoint on a port of its own, for scripts and tests."""

import contextlib
import functools
import secrets
from collections.abc import Iterator
from concurrent.futures import CancelledError
from http.server import BaseHTTPRequestHandler
from typing import Any

from astromesh_adk._agent.definition import Definition
from astromesh_adk._app_tools.address import OpenServer, open_servers
from astromesh_adk._app_tools.admission import (
    MAX_BODY_BYTES,
    NOT_AUTHORIZED,
    TOO_LARGE,
    Reply,
    ToolEndpoint,
    refusal,
)
from astromesh_adk._app_tools.names import CREDENTIAL_HEADER
from astromesh_adk._app_tools.tree import agents_under
from astromesh_adk._concurrency.fork import start_thread
from astromesh_adk._core.endpoint import clean_url
from astromesh_adk._http.listening import Listener
from astromesh_adk.exceptions import ConfigurationError


@contextlib.contextmanager
def serve_tools(
    *agents: Definition, host: str = "127.0.0.1", port: int = 0, url: str | None = None
) -> Iterator[str]:
    """Lets a node call these agents' Python tools while the block is open, and yields the address.

    It applies to their runs and deploys in the whole process, whichever node they use. It answers
    only the runs that this process has in progress, so it needs no secret from you.

    Args:
        agents: Their sub-agents and team members are served too.
        host: The interface to listen on.
        port: By default, a free one.
        url: The address that the node should use, if that is not `host` and `port`.

    Raises:
        ConfigurationError: An argument is not valid, or the port cannot be opened.
    """
    secret = secrets.token_urlsafe()
    endpoint = ToolEndpoint(agents, secret)
    if url is not None:
        url = clean_url(url, "url")
    elif host in ("", "0.0.0.0", "::"):
        raise ConfigurationError(f"With host={host!r}, pass the url= that the node should use.")
    try:
        server = _Server(host, port, _Handler)
    except (OSError, OverflowError, TypeError) as error:
        raise ConfigurationError(f"serve_tools cannot listen on {host}:{port}: {error}") from None
    with server:
        url = url or f"http://{f'[{host}]' if ':' in host else host}:{server.server_address[1]}"
        server.endpoint = endpoint
        server.opened = OpenServer(tuple(agents_under(agents)), url, secret)
        start_thread(functools.partial(server.serve_forever, 0.05))
        open_servers.append(server.opened)
        try:
            yield url
        finally:
            open_servers.remove(server.opened)
            server.shutdown()


class _Server(Listener):
    endpoint: ToolEndpoint
    opened: OpenServer


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 30
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        status, body = self._reply()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST

    def _reply(self) -> Reply:
        length = self.headers.get("Content-Length", "0")
        if "Transfer-Encoding" in self.headers or not length.isdecimal():
            return refusal(411, "The request needs a Content-Length.")
        # Before any refusal: closing a socket that has unread data can lose the reply.
        size = int(length[:20])
        body = self.rfile.read(min(size, 2 * MAX_BODY_BYTES))
        credential = self.headers.get(CREDENTIAL_HEADER)
        admitted = self.server.endpoint.admit(self.command, self.path, credential)
        if isinstance(admitted, Reply):
            return admitted
        if size > MAX_BODY_BYTES:
            return TOO_LARGE
        answer = self.server.opened.runs.get(admitted.claims.run)
        with contextlib.suppress(CancelledError):  # the run ended meanwhile
            return answer(admitted, body) if answer else NOT_AUTHORIZED
        return NOT_AUTHORIZED

    def log_message(self, format: str, *args: Any) -> None:
        pass
