"""A Django site whose agents use the ORM, over a pool of four PostgreSQL connections."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import django
from asgiref.sync import async_to_sync, sync_to_async
from django.conf import settings
from django.core.asgi import get_asgi_application
from django.db import connection, transaction
from django.http import JsonResponse
from django.urls import path

from astromesh_adk import Agent, Callbacks, RunResult, agent, tool
from astromesh_adk.contrib.django import sse_response

settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["127.0.0.1"],
    INSTALLED_APPS=["django.contrib.contenttypes"],
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.postgresql",
            "HOST": "127.0.0.1",
            "PORT": os.environ["DATABASE_PORT"],
            "NAME": "postgres",
            "USER": "site",
            "OPTIONS": {"pool": {"min_size": 4, "max_size": 4, "timeout": 20}},
        }
    },
)
django.setup()

from django.contrib.contenttypes.models import ContentType  # noqa: E402


def create_table():
    with connection.schema_editor() as editor:
        editor.create_model(ContentType)
    ContentType.objects.bulk_create(ContentType(app_label="shop", model=n) for n in range(30))
    connection.close()


with ThreadPoolExecutor() as thread:  # an older uvicorn imports this module on its loop
    thread.submit(create_table).result()


def count():
    return ContentType.objects.count()


async def count_async():
    return await ContentType.objects.acount()


async def rows():
    return {"rows": ContentType.objects.values_list("model", flat=True)}


def models():
    return ContentType.objects.all()


class Saving(Callbacks):
    def on_step(self, step):
        count()


OPTIONS = {
    "model": "vllm/scripted",
    "model_config": {"endpoint": os.environ["MODEL_URL"]},
    "tools": [count, count_async, rows, models, tool(count, name="count_in_time", timeout=15)],
    "callbacks": Saving(),
}


@agent("handled", **OPTIONS)
def handled(ctx):
    count()  # so that it holds a connection while its tool needs one
    return ctx.run_default()


AGENTS = {"plain": Agent("plain", **OPTIONS), "handled": handled}


def answers(outcomes):
    listed = [each.answer if isinstance(each, RunResult) else repr(each) for each in outcomes]
    return JsonResponse(listed, safe=False)


async def run(request, name):
    return answers([await AGENTS[name].run(request.GET["q"])])


async def batch(request, name):
    return answers(await AGENTS[name].run_many([request.GET["q"]] * 200))


def batch_sync(request, name):
    return answers(AGENTS[name].run_many_sync([request.GET["q"]] * 200))


def stream_sync(request, name):
    return answers([list(AGENTS[name].stream_sync(request.GET["q"]))[-1].result])


async def holding_run(request, name):
    await count_async()  # as for the signed-in user
    return await run(request, name)


async def holding_stream(request, name):
    await count_async()
    return answers([[event async for event in AGENTS[name].stream(request.GET["q"])][-1].result])


def holding_stream_sync(request, name):
    count()
    return stream_sync(request, name)


def holding_batch_sync(request, name):
    count()
    return answers(AGENTS[name].run_many_sync([request.GET["q"]]))


def holding_under_wsgi(request, name):
    def serve():  # as a WSGI server's thread serves an async view
        try:
            return async_to_sync(holding_run)(request, name)
        finally:
            connection.close()

    with ThreadPoolExecutor() as thread:
        return thread.submit(serve).result()


def in_transaction(request, name):
    with transaction.atomic():
        ContentType.objects.create(app_label="shop", model="new")
        result = AGENTS[name].run_sync(request.GET["q"], timeout=20)
        assert count() == 31
        transaction.set_rollback(True)
    return answers([result])


def events(request):
    return sse_response(request, handled, request.GET["q"], on_result=lambda *given: count())


def ping(request):
    return JsonResponse(count(), safe=False)


async def free(request):
    def wait_for_all():
        give_up = time.monotonic() + 10
        while (found := connection.pool.get_stats()["pool_available"]) < 4:
            if time.monotonic() > give_up:
                break
            time.sleep(0.05)
        return found

    return JsonResponse(await sync_to_async(wait_for_all)(), safe=False)


urlpatterns = [
    *(
        path(f"{view.__name__}/<name>", view)
        for view in (
            run,
            batch,
            batch_sync,
            stream_sync,
            in_transaction,
            holding_run,
            holding_stream,
            holding_stream_sync,
            holding_batch_sync,
            holding_under_wsgi,
        )
    ),
    path("events", events),
    path("ping", ping),
    path("free", free),
]
application = get_asgi_application()
