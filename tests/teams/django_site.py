"""A Django site whose chat is a team on a node. It prints what a user and a tracer saw."""

import json
import sys
import threading

import django
import httpx
from django.conf import settings
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.core.wsgi import get_wsgi_application
from django.urls import include, path
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from astromesh_adk import Agent, AgentTeam, NodeClient, RunContext, tool
from tests.support.hosting import private_call
from tests.support.sse import parse_sse

NODE_URL, MODEL_URL = sys.argv[1:]
server = ThreadedWSGIServer(("127.0.0.1", 0), WSGIRequestHandler)
SITE_URL = f"http://127.0.0.1:{server.server_port}"
settings.configure(
    ROOT_URLCONF=__name__,
    SECRET_KEY="for-this-test-only",
    ALLOWED_HOSTS=["127.0.0.1"],
    INSTALLED_APPS=["astromesh_adk.contrib.django"],
    MIDDLEWARE=[f"{__name__}.traced"],
    LOGGING_CONFIG=None,
    ASTROMESH={"URL": NODE_URL, "TOOLS_URL": f"{SITE_URL}/tools/"},
)
django.setup()

from astromesh_adk.contrib.django import chat_urls, tool_urls  # noqa: E402

exporter, provider = InMemorySpanExporter(), TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)
tracer = trace.get_tracer("site")
refunded = []


def traced(get_response):
    def middleware(request):
        with tracer.start_as_current_span(f"POST {request.path}"):
            return get_response(request)

    return middleware


def whoami(ctx: RunContext) -> str:
    with tracer.start_as_current_span("SELECT"):
        return ctx.context["user"]


@tool(requires_approval=True)
def refund(number: int, ctx: RunContext) -> str:
    refunded.append([number, ctx.context["user"]])
    return "refunded"


on_model = {"model": "vllm/scripted", "model_config": {"endpoint": MODEL_URL}}
clerk = Agent("site-clerk", tools=[whoami, refund], **on_model)
editor = Agent("site-editor", system_prompt="/say All done", **on_model)
team = AgentTeam("desk", "pipeline", [clerk, editor])
chat = chat_urls(
    team, owner=lambda request: "ada", context=lambda request: {"user": "ada"}, protocol="vercel"
)
urlpatterns = [path("tools/", include(tool_urls(team))), path("chat/", include(chat))]


def post(*messages):
    token = "t" * 32
    headers = {"Cookie": f"csrftoken={token}", "X-CSRFToken": token}
    body = {"id": "c", "messages": messages}
    response = httpx.post(f"{SITE_URL}/chat/", json=body, headers=headers, timeout=60)
    events = parse_sse(response.raise_for_status().text)
    return [json.loads(event["data"]) for event in events if event["data"] != "[DONE]"]


def lineage(name):
    spans = {span.context.span_id: span for span in exporter.get_finished_spans()}
    found = [next(span for span in spans.values() if span.name == name)]
    while found[0].parent:
        found.insert(0, spans[found[0].parent.span_id])
    return [span.name for span in found]


server.set_app(get_wsgi_application())
threading.Thread(target=server.serve_forever, daemon=True).start()
for member in team.agents:
    member.deploy_sync()
text = private_call("whoami") + '/call app_refund {"number": 7}'
question = {"id": "1", "role": "user", "parts": [{"type": "text", "text": text}]}
[request] = [part for part in post(question) if part["type"] == "tool-approval-request"]
approval = {"id": request["approvalId"], "approved": True}
click = {"type": "dynamic-tool", "state": "approval-responded", "approval": approval}
parts = post(question, {"id": "2", "role": "assistant", "parts": [click]})
for member in team.agents:
    NodeClient(NODE_URL).agents.delete(member.name)
answer = "".join(part["delta"] for part in parts if part["type"] == "text-delta")
seen = {"answer": answer, "refunded": refunded}
print(json.dumps(seen | {name: lineage(name) for name in ("SELECT", "execute_tool refund")}))
