"""The responses with a heartbeat that a test can wait for."""

from django.conf import settings
from django.core.asgi import get_asgi_application
from django.core.wsgi import get_wsgi_application
from django.urls import path
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.routing import Route

from astromesh_adk import Agent
from astromesh_adk.contrib import asgi, django


def view(integration):
    options = {"heartbeat": 0.05, "on_disconnect": "cancel", "via": "websocket"}
    return lambda request: integration.sse_response(request, Agent("a"), "hi", **options)


settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["127.0.0.1"],
    INSTALLED_APPS=["astromesh_adk.contrib.django"],
    ASTROMESH={},
)
urlpatterns = [path("", view(django))]
django_wsgi, django_asgi = get_wsgi_application(), get_asgi_application()
starlette = Starlette(routes=[Route("/", view(asgi))], middleware=[Middleware(GZipMiddleware)])
