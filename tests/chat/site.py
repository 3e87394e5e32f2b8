"""One app, for each framework and server. Its hooks and tools write to a journal in SQLite.

A chat is at `/<agent>/<protocol>/`, and a request's user is its `X-User` header.
"""

import asyncio
import json
import os
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import django
from django.conf import settings
from django.core.asgi import get_asgi_application
from django.core.cache import caches
from django.core.wsgi import get_wsgi_application
from django.db import connection, connections
from django.http import HttpResponse, JsonResponse
from django.urls import include, path
from django.utils import translation
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.routing import Mount, Route

from astromesh_adk import (
    Agent,
    AgentTeam,
    LocalRuntime,
    RunContext,
    RunResult,
    ToolError,
    connect,
    tool,
)
from astromesh_adk._browser import admission
from astromesh_adk.contrib import asgi
from astromesh_adk.contrib import django as django_adk
from astromesh_adk.streaming import StreamChunk
from tests.support.hosting import SECRET

FOLDER = Path(os.environ["SITE_FOLDER"])
PROTOCOLS = "chunks", "vercel", "ag-ui"
SIGN_IN_CONNECTIONS = []
admission.MAX_UNREAD_RUNS = int(os.environ.get("MAX_UNREAD_RUNS", admission.MAX_UNREAD_RUNS))

settings.configure(
    ROOT_URLCONF=__name__,
    SECRET_KEY="for tests",
    ALLOWED_HOSTS=["127.0.0.1"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": FOLDER / "journal"}},
    SESSION_ENGINE="django.contrib.sessions.backends.signed_cookies",
    MIDDLEWARE=[
        "django.middleware.gzip.GZipMiddleware",
        "django.contrib.sessions.middleware.SessionMiddleware",
        f"{__name__}.sign_in",
    ],
)
django.setup()
connect(os.environ["NODE_URL"], tools_url=f"{os.environ['SITE_URL']}/tools/", tools_secret=SECRET)


def sign_in(get_response):
    """It has no async form, like much middleware, so ASGI runs the view in a nested thread."""

    def middleware(request):
        name = request.headers.get("X-User")
        request.user = SimpleNamespace(pk=name, is_authenticated=name is not None)
        request.thread = caches["default"].thread = threading.get_ident()
        if name == "db":  # as a real sign-in would
            connection.ensure_connection()
            SIGN_IN_CONNECTIONS.append(connections["default"])
        translation.activate(request.headers.get("X-Language", "en"))
        response = get_response(request)
        return HttpResponse(status=500) if "X-Discard" in request.headers else response

    return middleware


def note(kind, **entry):
    """Writes through Django's connection, which refuses to work on an event loop."""
    with connection.cursor() as cursor:
        cursor.execute("insert into journal values (%s)", [json.dumps({"kind": kind, **entry})])


def about(request):
    if turn := getattr(request, "chat", None) or getattr(
        getattr(request, "state", 0), "chat", None
    ):
        names = "chat_id", "session_id", "text", "approved", "answer_id"
        return {name: getattr(turn, name) for name in names}
    same_thread = getattr(request, "thread", None) == threading.get_ident()
    return {"chat_id": request.headers["X-Tag"], "in_request_thread": same_thread}


def on_result(request, result):
    time.sleep(0.05)  # long enough for a last event that does not wait to get ahead
    seen = {"pending": result.to_dict()["pending"], "language": translation.get_language()}
    note("result", answer=result.answer, tokens=result.tokens, **seen, **about(request))
    if "break the hook" in result.answer:
        raise OSError("the disk is full")


def on_error(request, error):
    result = getattr(error, "result", None) or RunResult("")
    note("error", error=str(error), so_far=result.answer, tokens=result.tokens, **about(request))


async def on_result_async(request, result):
    from asgiref.sync import sync_to_async

    await sync_to_async(on_result)(request, result)


@tool
async def hold(name: str) -> str:
    """Returns when the test says so."""
    for _ in range(3000):
        if (FOLDER / name).exists():
            return "released"
        await asyncio.sleep(0.01)
    raise ToolError("never released")


@tool
def find_order(number: int, ctx: RunContext) -> str:
    """Looks up an order."""
    if number < 0:
        raise ToolError("no such order")
    return f"order {number} of {ctx.context.get('user')}"


@tool
async def count_rows() -> str:
    """Uses the database as Django's async ORM does."""
    from asgiref.sync import sync_to_async

    await sync_to_async(note)("counted")
    return "counted"


@tool
def language(code: str) -> bool:
    """Says whether this language is active, and another thread's cache client is not in use."""
    thread = vars(caches["default"]).setdefault("thread", threading.get_ident())
    return translation.get_language() == code and thread == threading.get_ident()


@tool
async def language_async(code: str) -> bool:
    """Says whether this language is active."""
    return translation.get_language() == code


@tool(requires_approval=True)
def refund(number: int, ctx: RunContext) -> str:
    """Refunds an order. A large number waits until the test makes a file for its session."""
    note("refund", number=number, user=ctx.context.get("user"), session_id=ctx.session_id)
    for _ in range(3000 if number >= 1000 else 0):
        if (FOLDER / ctx.session_id).exists():
            break
        time.sleep(0.01)
    return f"refunded {number}"


@tool(mode="propose")
def restock(number: int) -> str:
    """Asks for more stock."""


def shop(name, kind=Agent, **options):
    model = {"endpoint": os.environ["MODEL_URL"]}
    tools = [find_order, hold, count_rows, refund, restock, language, language_async]
    return kind(name, "vllm/scripted", tools=tools, model_config=model, **options)


class Stalling(Agent):
    async def handle(self, ctx):
        await ctx.run_default(stream=True)
        await asyncio.sleep(30)


class Tongueless(Agent):
    """Fails whenever it is told of a decision."""

    async def handle(self, ctx):
        if "needed approval" in ctx.query:
            raise OSError("no reply")
        return await ctx.run_default(stream=True)


def slow_context(request):
    note("context", **about(request))
    time.sleep(0.3)


def user_of(request):
    return {"user": request.headers.get("X-User")}


LOCAL = {"runtime": LocalRuntime(), "context": user_of}
hosted = shop("hosted")
hosted.deploy_sync()
RULES = {
    "output": [
        {"type": "pii_detection"},
        {"type": "content_filter", "action": "block", "forbidden_keywords": ["confidential"]},
    ]
}
discreet = Agent("discreet", hosted.model, model_config=hosted.model_config, guardrails=RULES)
discreet.deploy_sync()
CHATS = {
    "hosted": (hosted, {"context": user_of}),
    "stalling": (Stalling("stalling", hosted.model, model_config=hosted.model_config), LOCAL),
    "pipeline": (AgentTeam("pipeline", "pipeline", agents=[shop("one"), shop("two")]), LOCAL),
    "parallel": (AgentTeam("parallel", "parallel", agents=[shop("one"), shop("two")]), LOCAL),
    "on_node": (AgentTeam("on_node", "pipeline", agents=[Agent("guarded"), Agent("planner")]), {}),
    "supervisor": (
        AgentTeam(
            "led", "supervisor", supervisor=shop("boss", guardrails=RULES), workers=[shop("one")]
        ),
        LOCAL,
    ),
    "discreet": (shop("discreet", guardrails=RULES), LOCAL),
    "discreet_on_node": (discreet, {}),
    "tongueless": (shop("tongueless", Tongueless), LOCAL),
    "slow_start": (shop("slow_start"), LOCAL | {"context": slow_context}),
    "hosted_alone": (hosted, {}),
    "hosted_first": (AgentTeam("hosted_first", "pipeline", agents=[hosted, Agent("clock")]), {}),
    "local": (shop("local"), LOCAL),
    "other": (shop("other"), LOCAL | {"on_result": on_result_async}),
    "detailed": (shop("detailed"), LOCAL | {"details": True}),
    "impatient": (shop("impatient"), LOCAL | {"on_disconnect": "cancel"}),
    **{name: (Agent(name), {}) for name in ("clock", "gated", "guarded", "planner", "chained")},
}
HOOKS = {"on_result": on_result, "on_error": on_error, "heartbeat": 0.05}


def chats(make, **options):
    return {
        f"{name}/{protocol}": make(agent, protocol=protocol, **HOOKS | own | options)
        for name, (agent, own) in CHATS.items()
        for protocol in PROTOCOLS
    }


def words(text):
    for seq, word in enumerate(parts := text.split()):
        yield StreamChunk("words", seq, word, seq == len(parts) - 1)


async def words_async(text):
    for chunk in words(text):
        yield chunk


def ask(integration):
    """Returns a view whose query string holds the arguments of `sse_response`."""

    def view(request):
        options = dict((request.GET if integration is django_adk else request.query_params).items())
        agent, own = CHATS[options.pop("agent", "local")]
        query, run = options.pop("q"), {"runtime": own.get("runtime")}
        if source := options.pop("source", None):
            sources = {
                "stream": lambda: agent.stream(query, **run),
                "stream_sync": lambda: agent.stream_sync(query, **run),
                "generator": lambda: words(query),
                "async_generator": lambda: words_async(query),
                "unfinished": lambda: list(words(query))[:-1],
            }
            return integration.sse_response(request, sources[source](), **HOOKS | options)
        return integration.sse_response(request, agent, query, **HOOKS | run | options)

    return view


async def ask_async(request):
    return ask(django_adk)(request)


urlpatterns = [
    *(path(f"{at}/", include(urls)) for at, urls in chats(django_adk.chat_urls).items()),
    path(
        "guests/", include(django_adk.chat_urls(shop("a"), allow_anonymous=True, **HOOKS | LOCAL))
    ),
    path("<team>/x/", include(django_adk.chat_urls(shop("a"), **HOOKS | LOCAL))),
    path("api/chat", include(django_adk.chat_urls(shop("a"), **HOOKS | LOCAL))),
    path("tools/", include(django_adk.tool_urls(hosted))),
    path("ask", ask(django_adk)),
    path("ask-async", ask_async),
    path(
        "open",
        lambda _: JsonResponse([bool(c.connection) for c in SIGN_IN_CONNECTIONS], safe=False),
    ),
    path("", lambda request: HttpResponse("<!doctype html><div id=root></div>")),
]
django_wsgi, django_asgi = get_wsgi_application(), get_asgi_application()

apps = chats(asgi.chat_app, owner=lambda request: request.headers.get("X-User"))
starlette = Starlette(
    routes=[
        *(Mount(f"/{at}", app) for at, app in apps.items()),
        Mount("/{team}/x", apps["local/chunks"]),
        Mount("/tools", asgi.tools_app(hosted)),
        Route("/ask", ask(asgi)),
    ],
    middleware=[Middleware(GZipMiddleware)],
)
