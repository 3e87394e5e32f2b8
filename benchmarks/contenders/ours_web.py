"""The whole response, called as a server would call it."""

import asyncio

from django.conf import settings
from django.core.asgi import get_asgi_application
from django.core.wsgi import get_wsgi_application
from django.test import RequestFactory
from django.urls import path
from starlette.applications import Starlette
from starlette.routing import Route

from astromesh_adk.contrib import asgi, django
from benchmarks.contenders.ours import handle

settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"])
urlpatterns = []
SCOPE = {"type": "http", "method": "GET", "path": "/", "headers": [], "query_string": b""}


def view(integration, url, name):
    agent = handle(url, name)
    return lambda request: integration.sse_response(request, agent, "hi")


def words_in(pieces):
    return b"".join(pieces).count(b" word")


def serve(app):
    async def work():
        incoming, sent = asyncio.Queue(), []
        incoming.put_nowait({"type": "http.request"})

        async def send(message):
            sent.append(message.get("body", b""))

        await app(dict(SCOPE), incoming.get, send)
        return words_in(sent)

    return work


def django_wsgi(url, name):
    urlpatterns.append(path("", view(django, url, name)))
    app = get_wsgi_application()
    return lambda: words_in(app(RequestFactory().get("/").environ, lambda *_: None))


def django_asgi(url, name):
    urlpatterns.append(path("", view(django, url, name)))
    return serve(get_asgi_application())


def starlette(url, name):
    return serve(Starlette(routes=[Route("/", view(asgi, url, name))]))
