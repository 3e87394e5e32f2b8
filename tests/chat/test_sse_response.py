"""`sse_response`: hooks, runs that outlive their browser, and streams that the user made."""

import asyncio

import pytest
from starlette.requests import Request

from astromesh_adk.contrib.asgi import sse_response
from astromesh_adk.streaming import StreamChunk
from tests.chat.support import SERVERS, new_id, send, start_site, until
from tests.support.sse import parse_sse


def ask(site, query, path="/ask", method="GET", headers=None, **options):
    tag = new_id()
    headers = {"X-Tag": tag, "Accept-Encoding": "gzip", **(headers or {})}
    reply = send(site, method, path, params={"q": query, **options}, headers=headers)
    return reply, lambda: site.journal(chat_id=tag)


def test_the_result_is_saved_before_the_last_event(site):
    reply, hooks = ask(site, "/say Hello there")
    reply.read_until("event: done")
    (saved,) = hooks()
    assert (saved["kind"], saved["answer"]) == ("result", "Hello there")
    assert saved["tokens"] == {"input": 100, "output": 20}
    assert reply.types == ["start", "chunk", "chunk", "done"]
    assert reply.response.headers["x-accel-buffering"] == "no"


def test_a_failure_reaches_on_error_and_the_browser_learns_nothing_of_it(site, protocol):
    reply, hooks = ask(site, "/fail 400", protocol=protocol)
    assert reply.types[-1] in ("error", "RUN_ERROR")
    (saved,) = hooks()
    assert saved["kind"] == "error"
    assert "scripted failure" in saved["error"]
    assert "scripted" not in reply.text


def test_a_hook_that_fails_is_logged_and_no_second_one_is_called(site):
    reply, hooks = ask(site, "/say break the hook")
    assert reply.answer == "break the hook"
    assert [hook["kind"] for hook in hooks()] == ["result"]
    assert "the disk is full" in (site.folder / "log").read_text()


def test_a_run_finishes_after_its_browser_has_left(site):
    query, release = site.hold()
    reply, hooks = ask(site, query)
    reply.read_until('"hold"').read_until(": keep-alive").leave()
    assert ask(site, "/sleep 0.3")[0].answer  # time for the server to notice
    release()
    assert [hook["answer"] for hook in until(hooks)] == ["The tool said: released"]


def test_on_disconnect_cancel_stops_the_run(site):
    reply, hooks = ask(site, "/sleep 20", on_disconnect="cancel")
    reply.read_until(": keep-alive").leave()
    (saved,) = until(hooks, 10)
    assert saved["error"] == "The run was stopped because the browser left"


def test_under_wsgi_a_hook_runs_in_the_requests_thread_as_a_test_transaction_needs(sites):
    reply, hooks = ask(sites("django_wsgi"), "hi")
    reply.read()
    assert hooks()[0]["in_request_thread"]


@pytest.mark.parametrize("server", SERVERS[:2])
@pytest.mark.parametrize("path", ["/ask", "/ask-async"])
def test_an_async_tool_can_use_the_orm_from_either_kind_of_view(sites, server, path):
    reply, _ = ask(sites(server), "/call count_rows {}", path)
    assert reply.answer == "The tool said: counted"


def test_the_first_event_has_an_id_and_data_so_that_every_browser_keeps_the_id(site, protocol):
    reply, _ = ask(site, "hi", protocol=protocol)
    first = parse_sse(reply.read().text)[0]
    assert first["id"] == "start"
    assert first["data"]


@pytest.mark.parametrize("options", [{"headers": {"Last-Event-ID": "start"}}, {"method": "HEAD"}])
def test_a_reconnect_or_a_head_runs_nothing(site, options):
    reply, hooks = ask(site, "hi", **options)
    assert reply.read().status == 204
    assert hooks() == []


@pytest.mark.parametrize("source", ["stream", "stream_sync"])
def test_a_stream_of_either_mode_is_live_under_every_server(site, source):
    query, release = site.hold()
    reply, hooks = ask(site, query, source=source, protocol="vercel")
    reply.read_until("tool-input-available")
    release()
    assert reply.answer == "The tool said: released"
    assert len(hooks()) == 1


@pytest.mark.parametrize("source", ["generator", "async_generator"])
def test_any_chunks_will_do(site, source):
    reply, hooks = ask(site, "a b c", source=source)
    assert [event["text"] for event in reply.events] == ["", "a", "b", "c"]
    assert reply.types[-1] == "done"
    assert hooks()[0]["answer"] == "abc"
    assert ask(site, "a b c", source=source, protocol="ag-ui")[0].answer == "abc"


def test_a_team_streams_as_an_agent_does(site, protocol):
    reply, hooks = ask(site, "hi", agent="pipeline", protocol=protocol)
    assert reply.answer == "You said: You said: hi"
    assert hooks()[0]["tokens"] == {"input": 200, "output": 40}


def test_a_loop_that_closes_calls_on_error():
    errors = []

    async def endless():
        yield StreamChunk("s", 0, "first")
        await asyncio.Event().wait()

    async def on_error(request, error):
        errors.append(str(error))

    async def read_a_little():
        request = Request({"type": "http", "method": "GET", "headers": []})
        body = sse_response(request, endless(), on_error=on_error).body_iterator
        while b"first" not in await anext(body):
            pass
        assert errors == []
        return body

    asyncio.run(read_a_little())
    assert errors == ["The run was stopped because the server is shutting down"]


def test_chunks_that_end_without_done_are_no_result(site):
    reply, hooks = ask(site, "a b c", source="unfinished")
    assert reply.types == ["start", "chunk", "chunk", "error"]
    assert [hook["kind"] for hook in hooks()] == ["error"]


@pytest.mark.slow
@pytest.mark.parametrize("server", SERVERS)
def test_unread_runs_are_limited_and_a_shutdown_waits_for_them(server, site_node, tmp_path):
    with start_site(server, tmp_path, site_node, MAX_UNREAD_RUNS="1") as site:
        reply, hooks = ask(site, "/sleep 3\n/say Late")
        reply.read_until(": keep-alive").leave()
        until(lambda: ask(site, "hi")[0].read().status == 503)
        assert site.chat().say("hi").read().status == 503
        site.process.terminate()
        site.process.wait(30)
        assert [hook["answer"] for hook in hooks()] == ["Late"]


@pytest.mark.slow
def test_a_wsgi_worker_that_cannot_wait_any_longer_calls_on_error(site_node, tmp_path):
    with start_site("django_wsgi", tmp_path, site_node) as site:
        reply, hooks = ask(site, "/sleep 40")
        reply.read_until(": keep-alive").leave()
        site.process.terminate()
        site.process.wait(30)
        (saved,) = hooks()
        assert saved["error"] == "The run was stopped because the server is shutting down"
