"""What each protocol shows of a run. The real clients read the same in tests/browser."""

import json

import pytest

from tests.chat.support import PNG, data_url, decision_body, message_body
from tests.support.hosting import private_call

MESSAGE_PROTOCOLS = pytest.mark.parametrize("protocol", ["vercel", "ag-ui"])
LOOK_UP = '/call find_order {"number": 4711}\n/say Found'


def texts(reply):
    shown = {}
    for event in reply.events:
        if event["type"] in ("text-delta", "TEXT_MESSAGE_CONTENT"):
            shown.setdefault(event.get("id") or event["messageId"], []).append(event["delta"])
    return list(shown.values())


def thoughts(reply):
    kinds = "reasoning-delta", "REASONING_MESSAGE_CONTENT"
    return [event["delta"] for event in reply.events if event["type"] in kinds]


def summary(reply):
    last = reply.events[-1]
    return last.get("meta") or last.get("messageMetadata") or last.get("result")


def test_the_ai_sdks_stream(any_site):
    reply = any_site.chat(protocol="vercel").say(f"/think Hm.\n{LOOK_UP}")
    text = ["text-start", "text-delta", "text-end"]
    tool = ["tool-input-available", "tool-output-available"]
    assert reply.types == ["start", *text, *tool, *text, "finish"]
    assert reply.text.endswith("data: [DONE]\n\n")
    assert reply.response.headers["x-vercel-ai-ui-message-stream"] == "v1"


def test_ag_uis_stream(any_site):
    chat = any_site.chat(protocol="ag-ui")
    reply = chat.say(LOOK_UP)
    tool = [f"TOOL_CALL_{kind}" for kind in ("START", "ARGS", "END", "RESULT")]
    text = [f"TEXT_MESSAGE_{kind}" for kind in ("START", "CONTENT", "END")]
    assert reply.types == ["RUN_STARTED", *tool, *text, "RUN_FINISHED"]
    for event in reply.events[0], reply.events[-1]:
        assert event["threadId"] == chat.id
        assert event["runId"] == "r"


def test_our_own_stream(any_site):
    events = any_site.chat().say(LOOK_UP).events
    assert [(event["type"], event["text"], event["meta"]) for event in events] == [
        ("start", "", {}),
        ("chunk", "", {"tool": "find_order"}),
        ("chunk", "", {"tool_result": "find_order", "ok": True}),
        ("chunk", "Found", {}),
        ("done", "", {"answer": "Found"}),
    ]


def test_arguments_output_and_cost_are_shown_only_if_the_app_asks(any_site, protocol):
    query = f'{LOOK_UP}\n/call restock {{"number": 9999}}'
    plain = any_site.chat("local", protocol).say(query).read()
    detailed = any_site.chat("detailed", protocol).say(query).read()
    for private in (":4711", "order 4711 of ann", ":9999", '"tokens"'):
        assert private not in plain.text
        assert private in detailed.text
    assert summary(plain)["proposals"] == [{"tool": "restock"}]


def test_a_block_is_flagged(any_site, protocol):
    reply = any_site.chat("guarded", protocol).say("salaries")
    assert summary(reply)["blocked"] is True
    assert reply.answer


@pytest.mark.parametrize("agent", ["discreet", "discreet_on_node", "supervisor"])
def test_what_a_guardrail_removes_is_in_no_event(any_site, protocol, agent):
    chat = any_site.chat(agent, protocol)
    ask_a_member = '/call one {"query": "/say Try bob@example.com"}\n' * (agent == "supervisor")
    redacted = chat.say(f"{ask_a_member}/say Write to ann@example.com now").read()
    assert redacted.answer == "Write to [REDACTED_EMAIL] now"
    assert "example" not in redacted.text
    blocked = chat.say("/say Secrets are confidential").read()
    assert summary(blocked)["blocked"] is True
    assert "Secrets" not in blocked.text


@MESSAGE_PROTOCOLS
def test_a_local_answer_streams_word_by_word_and_is_not_repeated(any_site, protocol):
    assert texts(any_site.chat("local", protocol).say("/say One two")) == [["One", " two"]]


@MESSAGE_PROTOCOLS
def test_a_nodes_drafts_are_thoughts_and_its_answer_appears_once(any_site, protocol):
    chat = any_site.chat("planner", protocol)
    reply = chat.say("hi").read()
    answer = chat.hooks()[0]["answer"]
    assert texts(reply) == [[answer]]
    assert thoughts(reply)
    assert answer not in thoughts(reply)


@MESSAGE_PROTOCOLS
@pytest.mark.parametrize("team", ["pipeline", "parallel", "on_node"])
def test_a_teams_answer_is_its_only_text(any_site, protocol, team):
    chat = any_site.chat(team, protocol)
    reply = chat.say("hi").read()
    answer = chat.hooks()[0]["answer"]
    assert ["".join(pieces) for pieces in texts(reply)] == [answer]
    assert not any(answer in thought for thought in thoughts(reply))


def test_a_teams_members_are_named(any_site):
    events = any_site.chat("pipeline").say("/say Hi").events
    speakers = [event["meta"]["agent"] for event in events if event["type"] == "chunk"]
    assert list(dict.fromkeys(speakers)) == ["one", "two"]
    reply = any_site.chat("pipeline", "vercel").say("/say Hi")
    assert reply.events[1]["providerMetadata"] == {"astromesh": {"agent": "one"}}
    assert len(texts(reply)[0]) > 1


def test_a_call_of_a_teams_member_is_approved_in_place(any_site):
    chat = any_site.chat("pipeline", "vercel")
    pending_id = chat.say('/call refund {"number": 7}').pending_id
    events = chat.decide(pending_id, True).events
    (output,) = [event for event in events if event["type"].startswith("tool-")]
    assert output["type"] == "tool-output-available"
    assert output["toolCallId"] == pending_id
    assert len(any_site.journal(kind="refund", session_id=chat.hooks()[0]["session_id"])) == 1


def test_the_apps_tools_show_live_while_the_node_says_nothing(site):
    query, release = site.hold(hosted=True)
    reply = site.chat("hosted").say(query).read_until('"tool":"hold"')
    release()
    calls = [event["meta"] for event in reply.events if "hold" in event["meta"].values()]
    assert calls == [{"tool": "hold"}, {"tool_result": "hold", "ok": True}]


def test_a_nodes_agent_calls_the_apps_tool_as_the_chats_user(site):
    reply = site.chat("hosted", user="bob").say(private_call("find_order", number=7))
    assert "order 7 of bob" in reply.answer


def test_a_stopped_run_hands_its_text_so_far_to_on_error(any_site):
    chat = any_site.chat("stalling")
    chat.say("/say So far").read_until("far")
    chat.stop()
    assert chat.hooks()[0]["so_far"] == "So far"


@pytest.mark.parametrize("agent", ["local", "pipeline"])
def test_a_stopped_run_hands_its_usage_so_far_to_on_error(site, agent):
    chat = site.chat(agent)
    chat.say(site.hold()[0]).read_until('"hold"')
    chat.stop()
    assert chat.hooks()[0]["tokens"] == {"input": 100, "output": 20}


@pytest.mark.parametrize("agent", ["hosted", "hosted_alone", "hosted_first", "chained"])
def test_an_upload_that_cannot_reach_the_node_is_refused(any_site, agent):
    chat = any_site.chat(agent)
    assert chat.say("Look", urls=[data_url(PNG)]).read().status == 422
    assert "A chat refused an upload" in (any_site.folder / "log").read_text()
    assert chat.hooks() == []
    assert chat.say("hi").answer


def test_ag_ui_approves_only_with_a_plain_yes(any_site):
    chat = any_site.chat(protocol="ag-ui")
    body = decision_body(
        "ag-ui", chat.id, chat.say('/call refund {"number": 7}', "m").pending_id, 0
    )
    (resume,) = body["resume"]
    for payload in (None, {}, "yes", {"approved": "true"}, {"approved": True, "editedArgs": {}}):
        resume["payload"] = payload
        assert chat.post(body).read().status == 400
    resume |= {"status": "cancelled", "payload": {"approved": True}}
    body["messages"] = message_body("ag-ui", chat.id, "something new")["messages"]
    assert chat.post(body).read().status == 400
    body["messages"] = message_body("ag-ui", chat.id, '/call refund {"number": 7}')["messages"]
    assert '"outcome":"rejected"' in chat.post(body).read().text
    assert any_site.journal(kind="refund", session_id=chat.hooks()[0]["session_id"]) == []


def test_ag_ui_can_cancel_an_interrupt_that_no_longer_waits(any_site):
    chat = any_site.chat(protocol="ag-ui")
    body = decision_body("ag-ui", chat.id, "expired", True)
    assert chat.post(body).read().status == 404
    body["resume"][0]["status"] = "cancelled"
    assert chat.post(body).types == ["RUN_STARTED", "RUN_FINISHED"]
    assert chat.hooks() == []


def test_a_body_in_another_protocol_is_told_which_one_the_chat_speaks(any_site):
    refusal = any_site.chat().post(message_body("vercel", "c", "hi")).read()
    assert refusal.status == 400
    assert 'protocol="chunks"' in refusal.text


def test_a_page_may_send_its_last_message_alone_and_with_a_bom(any_site):
    chat = any_site.chat(protocol="vercel")
    body = {"id": chat.id, "message": message_body("vercel", chat.id, "hi")["messages"][0]}
    headers = chat.headers | {"Content-Type": "Application/JSON; charset=utf-8"}
    content = json.dumps(body).encode("utf-8-sig")
    assert any_site.http.post(chat.path, content=content, headers=headers).status_code == 200
    assert chat.hooks()[0]["answer"] == "You said: hi"
