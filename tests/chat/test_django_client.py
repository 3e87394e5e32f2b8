"""A chat under Django's own test clients, each in a process with a project of its own."""

import pytest

from tests.support.processes import run_python

PROJECT = """
    import threading, unittest
    import django
    from django.conf import settings

    settings.configure(
        ROOT_URLCONF="__main__",
        SECRET_KEY="for tests",
        ALLOWED_HOSTS=["testserver"],
        INSTALLED_APPS=[f"django.contrib.{app}" for app in ("auth", "contenttypes", "sessions")],
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "ATOMIC_REQUESTS": True}},
        MIDDLEWARE=[
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
            "django.contrib.auth.middleware.LoginRequiredMiddleware",
        ],
    )
    django.setup()

    from django.contrib.auth.models import User
    from django.db import connection
    from django.test import TestCase
    from django.urls import include, path
    from astromesh_adk import Agent
    from astromesh_adk.contrib.django import chat_urls
    from astromesh_adk.testing import fake_agents

    connection.creation.create_test_db(verbosity=0)
    hooked = threading.Event()

    def save(request, result):
        User.objects.filter(pk=request.user.pk).update(first_name=result.answer)

    async def save_async(request, result):
        await User.objects.aupdate(first_name=result.answer)

    def user_of(request):
        return {"user": request.user.username}

    def without_a_transaction(request):
        return None if len(connection.savepoint_ids) > 1 else "ann"  # one is the TestCase's

    urlpatterns = [
        path("plain/", include(chat_urls(Agent("a"), owner=without_a_transaction))),
        path("<slug:shop>/chat/", include(chat_urls(Agent("a"), context=user_of, on_result=save))),
        path("async/", include(chat_urls(Agent("a"), on_result=save_async))),
        path("guests/", include(chat_urls(Agent("a"), allow_anonymous=True))),
        path("unread/", include(chat_urls(Agent("a"), on_result=lambda *_: hooked.set()))),
    ]

    class Chat(TestCase):
        def post(self, url):
            self.client.force_login(User.objects.create(username="ann"))
            return self.client.post(url, {"id": "c", "message": "hi"}, "application/json")

        def test_saved(self):
            b"".join(self.post("/acme/chat/").streaming_content)
            assert User.objects.get().first_name == "Hello, ann"
            assert b"Hello, ann" in b"".join(self.client.get("/acme/chat/c/stream"))

        async def test_saved_async(self):
            await self.async_client.aforce_login(await User.objects.acreate(username="ann"))
            body = {"id": "c", "message": "hi"}
            response = await self.async_client.post("/async/", body, "application/json")
            assert b"event: done" in b"".join([piece async for piece in response])
            assert (await User.objects.aget()).first_name == "Hello, None"

        def test_visitor(self):
            assert self.client.get("/acme/chat/c/stream").status_code == 401
            assert self.client.get("/guests/c/stream").status_code == 204

        def test_stop(self):
            self.client.force_login(User.objects.create(username="ann"))
            assert self.client.post("/plain/").status_code == 401
            assert self.client.post("/plain/c/stop").status_code == 204

        def test_stalled(self):
            next(body := self.post("/unread/").streaming_content)
            assert hooked.wait(20)
            assert b"event: done" in b"".join(body)

    import sys
    with fake_agents({"a": lambda call: f"Hello, {(call.context or {}).get('user')}"}):
        outcome = unittest.TestResult()
        unittest.TestSuite(map(Chat, sys.argv[1:])).run(outcome)
    print(outcome.testsRun, *(text for _, text in outcome.errors + outcome.failures))
"""


def test_a_hook_writes_inside_a_test_cases_transaction():
    assert run_python(PROJECT, "test_saved", "test_saved_async") == "2"


def test_the_chat_answers_visitors_itself_behind_login_required_middleware():
    assert run_python(PROJECT, "test_visitor") == "1"


def test_a_stop_holds_no_transaction_while_it_waits_for_on_error():
    assert run_python(PROJECT, "test_stop") == "1"


@pytest.mark.slow
def test_a_run_does_not_wait_for_a_browser_that_has_stopped_reading():
    assert run_python(PROJECT, "test_stalled") == "1"
