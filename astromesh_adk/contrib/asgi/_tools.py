"""The tool endpoint as an ASGI app."""

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from astromesh_adk._agent.definition import Definition
from astromesh_adk._app_tools.admission import MAX_BODY_BYTES, Reply, ToolEndpoint
from astromesh_adk._app_tools.calling_async import answer
from astromesh_adk._app_tools.names import CALL_PATH, CREDENTIAL_HEADER
from astromesh_adk.contrib.asgi._router import MountedRouter


def tools_app(*agents: Definition, secret: str | None = None) -> ASGIApp:
    """Returns the app through which a node calls these agents' Python tools.

    Mount it at the address that `tools_url` names, or serve it on its own.

    Args:
        agents: Their sub-agents and team members are served too.
        secret: By default the `tools_secret` given to `connect` or `bind`.

    Raises:
        ConfigurationError: An argument is not valid.
    """
    endpoint = ToolEndpoint(agents, secret)

    async def call_tool(request: Request) -> Response:
        credential = request.headers.get(CREDENTIAL_HEADER)
        reply = endpoint.admit(request.method, request.scope["path"], credential)
        if not isinstance(reply, Reply):
            body = bytearray()
            try:
                async for piece in request.stream():
                    body += piece
                    if len(body) > MAX_BODY_BYTES:
                        break
            except ClientDisconnect:
                return Response(status_code=400)
            reply = await answer(reply, bytes(body))
        return Response(reply.body, reply.status, media_type="application/json")

    route = Route(CALL_PATH + "{tool:path}", call_tool, methods=["POST", "OPTIONS"])
    return MountedRouter([route])
