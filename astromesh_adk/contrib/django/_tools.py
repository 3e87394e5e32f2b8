"""The tool endpoint as Django URL patterns."""

from collections.abc import Callable
from typing import TypeAlias

from asgiref.sync import async_to_sync
from django.conf import settings
from django.core.handlers.asgi import ASGIRequest
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import URLPattern, re_path
from django.views.decorators.csrf import csrf_exempt

from astromesh_adk._agent.definition import Definition
from astromesh_adk._app_tools.names import CALL_PATH, CREDENTIAL_HEADER
from astromesh_adk._concurrency.database import second_pool_if_needed

_View: TypeAlias = Callable[..., HttpResponseBase]


def tool_urls(*agents: Definition, secret: str | None = None) -> list[URLPattern]:
    """Returns the patterns through which a node calls these agents' Python tools.

    Include them at the address that `TOOLS_URL` names. They work under WSGI and ASGI.

    Args:
        agents: Their sub-agents and team members are served too.
        secret: By default the connection's `tools_secret`, or one derived from `SECRET_KEY`.

    Raises:
        ConfigurationError: An argument is not valid.
    """
    from astromesh_adk._app_tools import calling_async, calling_sync
    from astromesh_adk._app_tools.admission import MAX_BODY_BYTES, Reply, ToolEndpoint

    endpoint = ToolEndpoint(agents, secret)

    # The signed credential is the only proof that counts here, and no cookie is read.
    @csrf_exempt
    def call_tool(request: HttpRequest) -> HttpResponse:
        credential = request.headers.get(CREDENTIAL_HEADER)
        reply = endpoint.admit(request.method or "", request.path_info, credential)
        if not isinstance(reply, Reply):
            body = request.read(MAX_BODY_BYTES + 1)
            if isinstance(request, ASGIRequest):  # an async tool belongs on the server's loop
                with second_pool_if_needed():  # its queries come here
                    reply = async_to_sync(calling_async.answer)(reply, body)
            else:
                reply = calling_sync.answer(reply, body)
        return HttpResponse(reply.body, "application/json", reply.status)

    vars(call_tool)["login_required"] = False  # `login_not_required` would import the auth app
    # A tool's failure does not fail the request, so ATOMIC_REQUESTS would not roll it back.
    # A tool opens its own transaction, as it does in a local run.
    return [re_path(f"^{CALL_PATH.lstrip('/')}", non_atomic(call_tool))]


def non_atomic(view: _View) -> _View:
    """Exempts the view from `ATOMIC_REQUESTS`, on every database."""
    for alias in settings.DATABASES:
        transaction.non_atomic_requests(alias)(view)
    return view
