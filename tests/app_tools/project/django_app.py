"""A Django project in one file, whose views wait for runs that call back into it."""

import contextlib
import json
import os

import django
from django.conf import settings

settings.configure(
    SECRET_KEY=os.environ.get("SECRET_KEY", "for-this-test-only"),
    SECRET_KEY_FALLBACKS=os.environ.get("OLD_KEYS", "").split(),
    ALLOWED_HOSTS=["*"],
    ROOT_URLCONF=__name__,
    INSTALLED_APPS=[
        "astromesh_adk.contrib.django",
        "django.contrib.auth",
        "django.contrib.contenttypes",
    ],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.auth.middleware.LoginRequiredMiddleware",
    ],
    SESSION_ENGINE="django.contrib.sessions.backends.signed_cookies",
    DATABASES={"default": {**json.loads(os.environ["DATABASE_SETTINGS"]), "ATOMIC_REQUESTS": True}},
    ASTROMESH={"URL": os.environ["NODE_URL"], "TOOLS_URL": os.environ["TOOLS_URL"]},
    **json.loads(os.environ.get("MORE_SETTINGS", "{}")),
)
django.setup()

from django.contrib.auth.decorators import login_not_required  # noqa: E402
from django.core.asgi import get_asgi_application  # noqa: E402
from django.core.wsgi import get_wsgi_application  # noqa: E402
from django.db import connection, models, transaction  # noqa: E402
from django.http import JsonResponse  # noqa: E402
from django.urls import include, path  # noqa: E402
from django.views.decorators.csrf import csrf_exempt  # noqa: E402

from astromesh_adk import ADKError, RunContext, serve_tools, tool  # noqa: E402
from astromesh_adk.contrib.django import tool_urls  # noqa: E402
from tests.app_tools.project.actions import act, clerk  # noqa: E402


class Order(models.Model):
    tenant = models.IntegerField()
    refunds = models.IntegerField()

    class Meta:
        app_label, db_table = "shop", "orders"


def orders(ctx: RunContext) -> dict:
    assert not connection.in_atomic_block
    rows = Order.objects.filter(tenant=ctx.context["tenant"]).values("id", "tenant")
    return {"rows": list(rows), "process": os.getpid()}


async def count(ctx: RunContext) -> int:
    return await Order.objects.filter(tenant=ctx.context["tenant"]).acount()


@tool(requires_approval=True)
def refund(number: int, ctx: RunContext) -> int:
    order = Order.objects.filter(id=number, tenant=ctx.context["tenant"])
    return order.update(refunds=models.F("refunds") + 1)


@tool(timeout=20)
def timed(ctx: RunContext) -> int:
    return Order.objects.filter(tenant=ctx.context["tenant"]).count()


def broken() -> None:
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("select no_such_column from orders")


agent = clerk(orders, count, refund, timed, broken)


@csrf_exempt
@login_not_required
@transaction.non_atomic_requests
def view(request):
    asked = json.loads(request.body)
    if "pool" in asked:
        return JsonResponse(connection.pool.get_stats())
    if "signed_in" in asked:  # which takes a connection for the rest of the request
        Order.objects.exists()
    try:
        with serve_tools(agent) if "own_server" in asked else contextlib.nullcontext():
            return JsonResponse(act(agent, asked))
    except ADKError as error:
        return JsonResponse({"error": repr(error)})


urlpatterns = [path("agent-tools/", include(tool_urls(agent))), path("act", view)]
wsgi, asgi = get_wsgi_application(), get_asgi_application()
