"""A chat's whole server side, for Django."""

from collections.abc import Callable, Iterator
from typing import Any

from astromesh_adk._browser.admission import Refusal
from astromesh_adk._browser.options import (
    DEFAULT_HEARTBEAT,
    OnDisconnect,
    OnError,
    OnResult,
    Protocol,
    ResponseOptions,
)
from astromesh_adk._chat.chat import Chat, ChatTurn, ContextOf, Identity, NewTurn, OwnerOf, Reply
from astromesh_adk._chat.requests import MAX_BODY_BYTES, check_headers
from astromesh_adk._core.extras import needs_extra
from astromesh_adk._core.ids import new_id
from astromesh_adk.agents import Agent
from astromesh_adk.contrib.django._sse import event_response, is_under_asgi, outlive_view, refused
from astromesh_adk.contrib.django._tools import non_atomic
from astromesh_adk.exceptions import ConfigurationError

with needs_extra("django", "astromesh_adk.contrib.django"):
    from asgiref.sync import async_to_sync
    from django.http import HttpRequest, HttpResponse, HttpResponseBase
    from django.urls import URLPattern, re_path
    from django.views.decorators.csrf import csrf_protect
    from django.views.decorators.http import require_http_methods


# `useChat` adds "/<chat id>/stream" to its `api`, which may or may not end in a slash.
_ROOT, _CHAT = "^$", "^[/]?(?P<chat_id>[^/]+)"


class ChatRequest(HttpRequest):
    """The type of the request that `context`, `on_result` and `on_error` get, for annotations.

    Attributes:
        chat: What the browser asked for.
    """

    chat: ChatTurn


def chat_urls(
    agent: Agent[Any],
    *,
    owner: OwnerOf | None = None,
    allow_anonymous: bool = False,
    context: ContextOf | None = None,
    protocol: Protocol = "chunks",
    on_result: OnResult | None = None,
    on_error: OnError | None = None,
    on_disconnect: OnDisconnect = "finish",
    details: bool = False,
    heartbeat: float | None = DEFAULT_HEARTBEAT,
    **run_options: Any,
) -> list[URLPattern]:
    """Returns URLs to `include`: a POST to the prefix, `<chat id>/stream` and `<chat id>/stop`.

    `context` and the hooks find a `ChatTurn` in `request.chat`. The other arguments are those of
    `sse_response`.

    Args:
        agent: An agent or a team.
        owner: Returns the id of the request's user, or None to refuse the request with a 401.
            By default it is the primary key of the signed-in user.
        allow_anonymous: Let a visitor who is not signed in own chats, by their Django session.
        context: Returns the run's context for a request.

    Raises:
        ConfigurationError: An argument is not valid.
    """
    # Imported here, as Django loads this package at start-up.
    from django.contrib.auth.decorators import login_not_required

    from astromesh_adk._browser.host_asyncio import start_even_if_unread
    from astromesh_adk._chat import body_async, body_sync
    from astromesh_adk._chat import endpoints_sync as endpoints

    if owner and allow_anonymous:
        raise ConfigurationError("Pass owner or allow_anonymous: owner alone decides who may chat")
    options = ResponseOptions(protocol, on_result, on_error, on_disconnect, details, heartbeat)
    default_owner = _user_or_visitor if allow_anonymous else _signed_in_user
    chat = Chat(agent, options, owner or default_owner, context, run_options, _attach)

    def send(request: HttpRequest, reply: Reply) -> HttpResponseBase:
        mode = body_async if is_under_asgi(request) else body_sync
        body = mode.chat_body(request, reply, options)
        if isinstance(reply, NewTurn):
            outlive_view(reply.variables)
            if mode is body_async:
                body = async_to_sync(start_even_if_unread)(body, reply.variables.copy())
            else:
                body = _unlocked_if_unread(request, body, reply)
        return event_response(body, options)

    def submit(request: HttpRequest, user: Identity) -> HttpResponseBase:
        check_headers(request.content_type, request.headers.get("content-length"))
        # Not request.body, whose limit is meant for forms, and leaves no room for a file.
        try:
            body = request.read(MAX_BODY_BYTES + 1)
        except OSError:
            raise Refusal(400, "The request was cut short.") from None
        return send(request, endpoints.submit(chat, request, user, body))

    def resume(request: HttpRequest, user: Identity, chat_id: str) -> HttpResponseBase:
        return send(request, endpoints.resume(chat, user, chat_id))

    def stop(request: HttpRequest, user: Identity, chat_id: str) -> HttpResponseBase:
        endpoints.stop(chat, user, chat_id)
        return HttpResponse(status=204)

    def route(pattern: str, method: str, answer: Callable[..., HttpResponseBase]) -> URLPattern:
        @require_http_methods([method])
        @csrf_protect  # also in a project that lacks the middleware
        def view(request: HttpRequest, **captured: str) -> HttpResponseBase:
            chat_id = [captured["chat_id"]] if pattern != _ROOT else []
            for name in getattr(request.resolver_match, "extra_kwargs", ()):  # not from the URL
                captured.pop(name, None)
            try:
                return answer(request, endpoints.identify(chat, request, captured), *chat_id)
            except Refusal as refusal:
                return refused(refusal)

        if answer is stop:  # it waits for `on_error`, which SQLite would make wait for it
            non_atomic(view)
        # LoginRequiredMiddleware would turn visitors away, and answer a script with a login page.
        return re_path(pattern, view if owner else login_not_required(view))

    return [
        route(_ROOT, "POST", submit),
        route(f"{_CHAT}/stream$", "GET", resume),
        route(f"{_CHAT}/stop$", "POST", stop),
    ]


def _unlocked_if_unread(request: HttpRequest, body: Any, turn: NewTurn) -> Iterator[bytes]:
    """A failure after the view replaces its response, but Django still closes the request."""
    from astromesh_adk._chat.recorder_sync import unlock

    close, was_read = request.close, False

    def events() -> Iterator[bytes]:
        nonlocal was_read
        was_read = True
        yield from body

    def unlock_and_close() -> None:
        if not was_read:
            unlock(turn.keys, turn.ticket)
        close()

    vars(request)["close"] = unlock_and_close
    return events()


def _attach(request: Any, turn: ChatTurn) -> None:
    request.chat = turn


def _signed_in_user(request: HttpRequest) -> str | None:
    if not hasattr(request, "user"):
        raise ConfigurationError(
            "chat_urls needs Django's AuthenticationMiddleware, or owner=, or allow_anonymous=True"
        )
    return str(request.user.pk) if request.user.is_authenticated else None


def _user_or_visitor(request: HttpRequest) -> str:
    if hasattr(request, "user") and (user := _signed_in_user(request)):
        return user
    if not hasattr(request, "session"):
        raise ConfigurationError("allow_anonymous=True needs Django's SessionMiddleware")
    return f"visitor:{request.session.setdefault('astromesh_adk.visitor', new_id())}"
