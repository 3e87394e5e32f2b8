"""A chat's whole server side, for Starlette and FastAPI."""

from collections.abc import Awaitable, Callable
from typing import Any

from astromesh_adk._browser.admission import Refusal
from astromesh_adk._browser.host_asyncio import start_even_if_unread
from astromesh_adk._browser.options import (
    DEFAULT_HEARTBEAT,
    OnDisconnect,
    OnError,
    OnResult,
    Protocol,
    ResponseOptions,
)
from astromesh_adk._chat import endpoints_async as endpoints
from astromesh_adk._chat.body_async import chat_body
from astromesh_adk._chat.chat import Chat, ChatTurn, ContextOf, Identity, NewTurn, OwnerOf
from astromesh_adk._chat.requests import check_headers, check_size, is_json
from astromesh_adk._core.extras import needs_extra
from astromesh_adk.agents import Agent
from astromesh_adk.contrib.asgi._router import MountedRouter
from astromesh_adk.contrib.asgi._sse import EventResponse, refused

with needs_extra("asgi", "astromesh_adk.contrib.asgi"):
    from starlette.requests import ClientDisconnect, Request
    from starlette.responses import Response
    from starlette.routing import Route, Router


def chat_app(
    agent: Agent[Any],
    *,
    owner: OwnerOf,
    context: ContextOf | None = None,
    protocol: Protocol = "chunks",
    on_result: OnResult | None = None,
    on_error: OnError | None = None,
    on_disconnect: OnDisconnect = "finish",
    details: bool = False,
    heartbeat: float | None = DEFAULT_HEARTBEAT,
    **run_options: Any,
) -> Router:
    """Returns an app to mount: `POST /`, `GET /<chat id>/stream` and `POST /<chat id>/stop`.

    `context` and the hooks find a `ChatTurn` in `request.state.chat`. The other arguments are
    those of `sse_response`.

    Args:
        agent: An agent or a team.
        owner: Returns the id of the request's user, or None to refuse the request with a 401.
        context: Returns the run's context for a request.

    Raises:
        ConfigurationError: An argument is not valid.
    """
    options = ResponseOptions(protocol, on_result, on_error, on_disconnect, details, heartbeat)
    chat = Chat(agent, options, owner, context, run_options, _attach)

    async def submit(request: Request, user: Identity) -> Response:
        reply = await endpoints.submit(chat, request, user, await _read_body(request))
        body = chat_body(request, reply, options)
        if isinstance(reply, NewTurn):
            body = await start_even_if_unread(body, reply.variables.copy())
        return EventResponse(body, options)

    async def resume(request: Request, user: Identity) -> Response:
        if request.method == "HEAD":
            raise Refusal(204)
        reply = await endpoints.resume(chat, user, request.path_params["chat_id"])
        return EventResponse(chat_body(request, reply, options), options)

    async def stop(request: Request, user: Identity) -> Response:
        _check_origin(request)
        await endpoints.stop(chat, user, request.path_params["chat_id"])
        return Response(status_code=204)

    def route(
        path: str, method: str, answer: Callable[[Request, Identity], Awaitable[Response]]
    ) -> Route:
        async def endpoint(request: Request) -> Response:
            try:
                user = await endpoints.identify(chat, request, request.path_params)
                return await answer(request, user)
            except Refusal as refusal:
                return refused(refusal)

        return Route(path, endpoint, methods=[method], name=answer.__name__)

    return MountedRouter(
        [
            route("/", "POST", submit),
            route("/{chat_id}/stream", "GET", resume),
            route("//{chat_id}/stream", "GET", resume),  # from an `api` that ends in a slash
            route("/{chat_id}/stop", "POST", stop),
        ]
    )


def _attach(request: Request, turn: ChatTurn) -> None:
    request.state.chat = turn


async def _read_body(request: Request) -> bytes:
    check_headers(request.headers.get("content-type"), request.headers.get("content-length"))
    body = bytearray()
    try:
        async for piece in request.stream():
            check_size(len(body) + len(piece))
            body += piece
    except ClientDisconnect:
        raise Refusal(400, "The request was cut short.") from None
    return bytes(body)


def _check_origin(request: Request) -> None:
    """Refuses a form or a plain `fetch` of another site. A JSON request has passed CORS already."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        is_ours = site in ("same-origin", "none")
    else:
        is_ours = headers.get("origin", "").partition("://")[2] == headers.get("host")
        is_ours = is_ours or "origin" not in headers
    if not (is_ours or is_json(headers.get("content-type"))):
        raise Refusal(403, "A request from another site must have the type application/json.")
