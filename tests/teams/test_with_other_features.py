"""A team with the app's own tools on a node, and behind the web endpoints."""

import json
import subprocess
import sys
import uuid

import httpx
import pytest
from starlette.applications import Starlette
from starlette.routing import Mount, Route

from astromesh_adk import AgentTeam, RunContext, agent, disconnect, serve_tools, tool
from astromesh_adk.contrib.asgi import chat_app, sse_response
from tests.support.hosting import deployed, private_call, scripted_agent
from tests.support.sse import parse_sse


def browser(*routes):
    transport = httpx.ASGITransport(Starlette(routes=routes))
    return httpx.AsyncClient(transport=transport, base_url="http://app.test")


def parts(response):
    events = parse_sse(response.raise_for_status().text)
    return [json.loads(event["data"]) for event in events if event["data"] != "[DONE]"]


def text_of(parts):
    return "".join(part["delta"] for part in parts if part["type"] == "text-delta")


async def test_a_later_member_on_a_node_has_the_apps_tools_as_the_user(mode, ask, node):
    refunded = []

    def whoami(ctx: RunContext) -> str:
        return ctx.context["user"]

    @tool(requires_approval=True)
    def refund(number: int, ctx: RunContext) -> str:
        refunded.append((number, ctx.context["user"]))
        return "refunded"

    clerk = scripted_agent(node.model, whoami, refund)
    writer = agent("writer")(lambda ctx: private_call("whoami") + '/call app_refund {"number": 7}')
    team = AgentTeam("t", "pipeline", [writer, clerk])
    with serve_tools(team), deployed(node, clerk):
        disconnect()
        clerk.bind(node.url)
        asked = await ask("hi", team, context={"user": "ada"})
        assert "ada" in asked.answer
        assert asked.pending.tool == "refund"
        await mode.confirm(team, asked)
    assert refunded == [(7, "ada")]


async def test_sse_response_shows_only_the_answer_as_text(local):
    team = AgentTeam("t", "pipeline", [local("a", "/say A draft"), local("b", "/say The answer")])
    view = Route("/", lambda request: sse_response(request, team, "hi", protocol="vercel"))
    async with browser(view) as client:
        assert text_of(parts(await client.get("/"))) == "The answer"


@pytest.mark.parametrize("guardrails", [None, {"output": ["pii_detection"]}])
async def test_a_chat_approves_a_workers_call(local, guardrails):
    paid = []

    @tool(requires_approval=True)
    def pay(cents: int) -> str:
        paid.append(cents)
        return "paid"

    worker = local("payer", '/call pay {"cents": 5}\n/say Over to you', tools=[pay])
    team = AgentTeam("t", "swarm", [local("lead", guardrails=guardrails), worker])
    owner = uuid.uuid4()  # or the store would replay an earlier test's turn
    app = chat_app(team, owner=lambda request: owner, protocol="vercel")
    text = {"type": "text", "text": '/call payer {"query": "go"}'}
    messages = [{"id": "1", "role": "user", "parts": [text]}]
    async with browser(Mount("/chat", app)) as client:
        first = parts(await client.post("/chat/", json={"id": "c", "messages": messages}))
        [request] = [part for part in first if part["type"] == "tool-approval-request"]
        approval = {"id": request["approvalId"], "approved": True}
        click = {"type": "dynamic-tool", "state": "approval-responded", "approval": approval}
        messages.append({"id": "2", "role": "assistant", "parts": [click]})
        second = parts(await client.post("/chat/", json={"id": "c", "messages": messages}))
    assert paid == [5]
    assert text_of(second) == "Over to you"
    [outcome] = [part["type"] for part in second if part.get("toolCallId") == request["toolCallId"]]
    assert outcome == "tool-output-available"


@pytest.mark.slow
def test_a_django_chat_with_a_team_on_a_node_is_one_trace(node):
    command = [sys.executable, "-m", "tests.teams.django_site", node.url, node.model.url]
    seen = json.loads(subprocess.check_output(command, timeout=120))
    assert (seen["answer"], seen["refunded"]) == ("All done", [[7, "ada"]])
    above = ["POST /chat/", "invoke_agent desk", "invoke_agent site-clerk"]
    assert seen["SELECT"] == [*above, "execute_tool whoami", "SELECT"]
    assert seen["execute_tool refund"] == [*above, "execute_tool refund"]
