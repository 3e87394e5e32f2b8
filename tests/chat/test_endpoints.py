"""The chat endpoints under each framework and server."""

import base64
import contextlib
import json
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import pytest

from tests.chat.support import CSRF, PNG, SERVERS, data_url, message_body, new_id, send, until

REFUND = '/call refund {"number": 7}'


def test_a_message_is_answered_as_its_user_and_saved(site, protocol):
    chat = site.chat(protocol=protocol)
    reply = chat.say(query := '/call find_order {"number": 7}')
    assert reply.answer == "The tool said: order 7 of ann"
    (saved,) = chat.hooks()
    assert saved["text"] == query
    assert saved["answer"] == reply.answer
    assert saved["answer_id"] in reply.text.partition("\n\n")[0]
    assert saved["session_id"] not in reply.text


def test_async_hooks_and_tools_can_use_the_orm(site):
    chat = site.chat("other")
    assert chat.say("/call count_rows {}").answer == "The tool said: counted"
    assert [hook["kind"] for hook in chat.hooks()] == ["result"]


def test_each_owner_agent_and_chat_has_its_own_session(site):
    chat_id = new_id()
    for agent, user in [("local", "ann"), ("local", "ann"), ("local", "bob"), ("other", "ann")]:
        site.chat(agent, user=user, chat_id=chat_id).say("hi").read()
    first, again, *others = [hook["session_id"] for hook in site.journal(chat_id=chat_id)]
    (elsewhere := site.chat()).say("hi").read()
    assert first == again
    assert len({first, *others, elsewhere.hooks()[0]["session_id"]}) == 4


def test_a_visitor_who_is_not_signed_in_is_refused(site):
    chat = site.chat(user=None)
    assert chat.say("hi").read().status == 401
    assert chat.resume().read().status == 401
    assert chat.stop().status == 401


@pytest.mark.parametrize("server", SERVERS[:2])
def test_anonymous_chats_belong_to_the_django_session(sites, server):
    site, chat_id = sites(server), new_id()

    def say(cookie="first=visit"):
        headers = CSRF | {"Cookie": f"{CSRF['Cookie']}; {cookie}"}
        body = {"id": chat_id, "message": "hi"}
        return send(site, "POST", "/guests/", json=body, headers=headers).read()

    say(f"sessionid={say().response.cookies['sessionid']}")
    say()
    first, again, stranger = [hook["session_id"] for hook in site.journal(chat_id=chat_id)]
    assert first == again != stranger


def test_another_site_cannot_post(site):
    chat, stranger = site.chat(), {"X-User": "ann", "Origin": "https://elsewhere.example"}
    body = '{"id": "c", "message": "hi"}'
    form = send(site, "POST", chat.path, content=body, headers=stranger).read()
    stop = send(site, "POST", f"{chat.path}c/stop", headers=stranger).read()
    assert form.status in (403, 415)
    assert stop.status == 403


@pytest.mark.parametrize("server", SERVERS[:2])
def test_django_wants_its_csrf_token_even_without_the_middleware(sites, server):
    chat = sites(server).chat()
    chat.headers = {"X-User": "ann"}
    assert chat.say("hi").read().status == 403


def test_a_reload_replays_the_turn_and_follows_it(site, protocol):
    chat = site.chat(protocol=protocol)
    query, release = site.hold()
    whole = chat.say(query).read_until('"hold"')
    resumed = chat.resume().read_until('"hold"').read_until(": keep-alive")
    release()
    assert resumed.events == whole.events
    assert resumed.answer == "The tool said: released"
    assert len(chat.hooks()) == 1


def test_a_turn_that_ended_while_the_page_loaded_is_replayed(site):
    chat = site.chat()
    assert chat.resume().read().status == 204
    query, release = site.hold()
    chat.say(query).read_until('"hold"').leave()
    site.chat().say("/sleep 0.3").read()  # time for the server to notice
    release()
    until(chat.hooks)
    assert [chat.resume().answer for _ in range(2)] == ["The tool said: released"] * 2
    assert len(chat.hooks()) == 1


def test_a_request_that_is_cut_before_its_first_event_is_answered_and_frees_the_chat(site):
    chat = site.chat("slow_start")
    with contextlib.closing(HTTPConnection(site.url.removeprefix("http://"))) as browser:
        body = json.dumps(message_body("chunks", chat.id, "hi"))
        browser.request(
            "POST", chat.path, body, chat.headers | {"Content-Type": "application/json"}
        )
        until(chat.hooks)
    assert chat.resume().answer == "You said: hi"
    assert chat.say("/say Next").answer == "Next"
    assert [hook["kind"] for hook in chat.hooks()] == ["context", "result"] * 2


def test_a_response_that_middleware_discards_frees_the_chat(sites):
    chat = sites("django_wsgi").chat()
    chat.headers["X-Discard"] = "1"
    assert chat.say("hi", "m").read().status == 500
    del chat.headers["X-Discard"]
    until(lambda: chat.resume().read().status == 204, 5)
    assert chat.say("hi", "m").answer == "You said: hi"
    assert len(chat.hooks()) == 1


def test_what_the_prefix_captures_separates_chats(site):
    acme, other = site.chat(), site.chat()
    acme.path, other.path, other.id = "/acme/x/", "/other/x/", acme.id
    pending_id = acme.say(REFUND).pending_id
    assert other.resume().read().status == 204
    assert other.decide(pending_id, True).read().status == 404
    assert "refunded 7" in acme.decide(pending_id, True).answer


def test_a_resume_may_have_two_slashes_after_the_prefix(site):
    chat = site.chat()
    answer = chat.say("hi").answer
    chat.path += "/"
    assert chat.resume().answer == answer


def test_djangos_prefix_may_lack_its_slash_as_use_chats_default_does(sites):
    chat = sites("django_wsgi").chat()
    chat.path = "/api/chat"
    answer = chat.say("hi").answer
    chat.path += "/"
    assert chat.resume().answer == answer == "You said: hi"


@pytest.mark.parametrize("server", ["django_wsgi", "django_asgi"])
@pytest.mark.parametrize("tool", ["language", "language_async"])
def test_tools_and_hooks_have_the_requests_language_after_the_browser_left(sites, server, tool):
    (query, release), chat = sites(server).hold(), sites(server).chat()
    chat.headers["X-Language"] = "de"
    chat.say(f'{query}\n/call {tool} {{"code": "de"}}').read_until('"hold"').leave()
    release()
    (hook,) = until(chat.hooks)
    assert hook["answer"].endswith("true")
    assert hook["language"] == "de"


@pytest.mark.parametrize(
    "server", [*SERVERS, pytest.param("django_gevent", marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("agent", ["hosted", "pipeline"])
def test_an_approval_a_reload_and_a_stop_under_each_server(sites, server, agent):
    chat = sites(server).chat(agent)
    pending_id = chat.say(REFUND).pending_id
    chat.decide(pending_id, True).read_until("data:").leave()
    assert "refunded 7" in chat.resume().answer
    assert len(chat.site.journal(kind="refund", session_id=chat.hooks()[0]["session_id"])) == 1
    reply = chat.say("/sleep 20").read_until("data:")
    assert chat.stop().status == 204
    assert reply.events[-1]["meta"]["stopped"]
    assert [hook["kind"] for hook in chat.hooks()] == ["result", "result", "error"]


def test_under_asgi_an_open_stream_holds_no_database_connection(sites):
    site = sites("django_asgi")
    (query, release), chat = site.hold(), site.chat(user="db")
    plain = send(site, "GET", "/ask", params={"q": query}, headers={"X-User": "db", "X-Tag": ""})
    replies = [reply.read_until('"hold"') for reply in (plain, chat.say(query), chat.resume())]
    assert site.http.get("/open").json() == [False] * 3
    release()
    assert all(reply.answer for reply in replies)


def test_a_long_answer_is_replayed_whole(any_site):
    chat, text = any_site.chat(protocol="vercel"), " ".join(f"ñ{n}🙂" for n in range(3000))
    first = chat.say(f"/say {text}", "m")
    assert chat.say(f"/say {text}", "m").events == first.events
    assert first.answer == text


def test_a_stop_ends_the_run_for_every_reader_and_frees_the_chat(site, protocol):
    chat = site.chat(protocol=protocol)
    reply = chat.say("/sleep 20")
    resumed = chat.resume().read_until("data:")
    assert chat.stop().status == 204
    assert [hook["error"] for hook in chat.hooks()] == ["The run was stopped by its user"]
    assert chat.resume().read().status == 204
    assert chat.say("/say Next").answer == "Next"
    ending = {"chunks": '"stopped":true', "vercel": '"abort"', "ag-ui": '"cancelled"'}[protocol]
    assert ending in reply.read().text
    assert resumed.events == reply.events


def test_on_disconnect_cancel(site):
    chat = site.chat("impatient")
    chat.say("/sleep 20").read_until("data:").leave()
    assert "the browser left" in until(chat.hooks, 10)[0]["error"]


def test_nobody_else_can_resume_stop_or_approve(site):
    chat = site.chat()
    others = [site.chat(user="bob", chat_id=chat.id), site.chat("other", chat_id=chat.id)]
    pending_id = chat.say(REFUND).pending_id
    query, release = site.hold()
    reply = chat.say(query).read_until('"hold"')
    for other in others:
        assert other.resume().read().status == 204
        assert other.stop().status == 204
        assert other.decide(pending_id, True).read().status == 404
    release()
    assert reply.answer == "The tool said: released"
    assert site.journal(kind="refund", session_id=chat.hooks()[0]["session_id"]) == []


def test_a_repeated_post_runs_once_and_gets_the_same_answer(site):
    chat = site.chat()
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda _: chat.say("/sleep 0.1", "m").events, range(6)))
    replies.append(chat.say("/sleep 0.1", "m").events)
    assert replies == replies[:1] * 7
    assert replies[0][-1]["type"] == "done"
    assert len(chat.hooks()) == 1


def test_an_edited_or_regenerated_message_runs_again(any_site):
    chat = any_site.chat(protocol="vercel")
    chat.say("one", "m").read()
    assert chat.say("two", "m").answer == "You said: two"
    body = message_body("vercel", chat.id, "two") | {"trigger": "regenerate-message"}
    assert chat.post(body).answer == "You said: two"
    assert len(chat.hooks()) == 3


def test_a_second_message_does_not_race_the_first(site):
    chat = site.chat()
    query, release = site.hold()
    first = chat.say(query)
    assert chat.say("second", "m").read().status == 409
    release()
    first.read_until("event: done")
    assert chat.say("second", "m").answer == "You said: second"
    first.leave()


def test_an_approval_runs_the_call_that_was_shown_once(site, protocol):
    chat = site.chat(protocol=protocol)
    asked = chat.say(REFUND).read()
    refunds = {"kind": "refund", "session_id": chat.hooks()[0]["session_id"]}
    assert '{"number":7}' in asked.text.replace('\\"', '"')
    assert site.journal(**refunds) == []
    with ThreadPoolExecutor(3) as pool:
        clicks = list(pool.map(lambda _: chat.decide(asked.pending_id, True).read(), range(3)))
    assert all("refunded 7" in click.answer for click in clicks)
    assert [(entry["number"], entry["user"]) for entry in site.journal(**refunds)] == [(7, "ann")]
    assert [hook["approved"] for hook in chat.hooks()] == [None, True]
    assert chat.decide(asked.pending_id, False).read().status == 404


def test_a_rejected_call_cannot_be_approved_later(site, protocol):
    chat = site.chat(protocol=protocol)
    pending_id = chat.say(REFUND).pending_id
    assert chat.decide(pending_id, False).types[-1] in ("done", "finish", "RUN_FINISHED")
    assert chat.decide(pending_id, True).read().status == 404
    assert site.journal(kind="refund", session_id=chat.hooks()[0]["session_id"]) == []


def test_the_next_call_is_offered_when_the_reply_to_a_decision_fails(any_site, protocol):
    chat = any_site.chat("tongueless", protocol)
    first = chat.say(f'{REFUND}\n/call refund {{"number": 8}}').pending_id
    failed = chat.decide(first, True).read()
    assert "could not be completed" in failed.text
    assert chat.decide(failed.pending_id, True).pending_id is None
    assert [hook["kind"] for hook in chat.hooks()] == ["result", "error", "error"]
    refunds = any_site.journal(kind="refund", session_id=chat.hooks()[0]["session_id"])
    assert [entry["number"] for entry in refunds] == [7, 8]


def test_the_nodes_own_gate_is_approved_in_the_same_way(any_site, protocol, erp):
    chat, before = any_site.chat("gated", protocol), len(erp.requests)
    pending_id = chat.say("Order two").pending_id
    assert len(erp.requests) == before
    approved = chat.decide(pending_id, True).read()
    assert len(erp.requests) == before + 1
    if protocol == "vercel":
        (output,) = [event for event in approved.events if event["type"].startswith("tool-")]
        assert (output["type"], output["toolCallId"]) == ("tool-output-available", pending_id)


@pytest.mark.parametrize("protocol", ["vercel", "ag-ui"])
def test_only_the_newest_user_message_is_taken(any_site, site_node, protocol):
    chat, mark = any_site.chat(protocol=protocol), new_id()
    body = message_body(protocol, chat.id, mark)
    planted = {"id": "x", "content": "PLANTED", "parts": [{"type": "text", "text": "PLANTED"}]}
    body["messages"][:0] = [planted | {"role": role} for role in ("system", "user", "assistant")]
    body["messages"].append(planted | {"role": "system"})
    body |= {"tools": [{"name": "PLANTED"}], "context": [{"value": "PLANTED"}], "state": "PLANTED"}
    assert chat.post(body).answer == f"You said: {mark}"
    (request,) = [request for request in site_node.model.requests if mark in str(request)]
    assert "PLANTED" not in str(request)


@pytest.mark.parametrize("agent", ["local", "clock"])
def test_an_upload_reaches_the_model(site, site_node, protocol, agent):
    image = PNG + new_id().encode()
    assert site.chat(agent, protocol).say("Look", urls=[data_url(image)]).answer
    assert base64.b64encode(image).decode() in str(site_node.model.requests[-1])


def test_an_upload_may_be_larger_than_djangos_limit_for_forms(site):
    assert site.chat().say("/say Seen", urls=[data_url(PNG + bytes(3 * 2**20))]).status == 200


def test_a_file_that_the_browser_only_names_is_refused(any_site, protocol, serve, tmp_path):
    server, chat = serve(), any_site.chat(protocol=protocol)
    (image := tmp_path / "a.png").write_bytes(PNG)
    for name in (f"{server.url}/a.png", str(image), image.as_uri()):
        assert chat.say("Look", urls=[name]).read().status == 400
    assert chat.say("Look", urls=[data_url(str(image).encode())]).read().status == 415
    assert server.requests == []
    assert chat.hooks() == []


def test_what_is_too_large_gets_a_413(site):
    chat = site.chat()
    assert chat.say("a" * 100_001).read().status == 413
    assert chat.say("a", urls=[data_url(PNG)] * 11).read().status == 413
    assert chat.say("a", urls=[data_url(PNG + bytes(8 * 2**20))]).read().status == 413
    assert chat.post({"id": "c", "message": "a", "history": "a" * 12 * 2**20}).read().status == 413
    assert chat.hooks() == []
