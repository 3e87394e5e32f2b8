"""Every operation's real answer fits the overlay's schema, and every operation has a home."""

import importlib
import json
import re

import httpx
import jsonschema
import msgspec
import pytest
import websocket
import yaml

from astromesh_adk import NodeClient, RemoteError
from astromesh_node_api import models
from scripts.overlay import apply_overlay
from tests.support.nodes import SAY, pipeline, start_node, workflow
from tests.support.processes import ROOT
from tests.support.server import Server

NODE = json.loads((ROOT / "openapi/node.json").read_bytes())
DESCRIPTION = apply_overlay(NODE, yaml.safe_load((ROOT / "openapi/overlay.yaml").read_bytes()))
OPERATIONS = {
    operation["operationId"]: operation
    for methods in DESCRIPTION["paths"].values()
    for operation in methods.values()
}

WEBHOOK, MESH, STUB = "called by a channel", "called by another node", "a stub on the node"
NOT_WRAPPED = {
    "verify_whatsapp_webhook": WEBHOOK,
    "receive_whatsapp_message": WEBHOOK,
    "verify_agent_webhook": WEBHOOK,
    "receive_agent_message": WEBHOOK,
    "join_mesh": MESH,
    "leave_mesh": MESH,
    "send_heartbeat": MESH,
    "gossip": MESH,
    "hold_election": MESH,
    "get_history": STUB,
    "search_memory": STUB,
    "execute_tool": STUB,
    "clear_history": "fails for every deployed agent",
    "get_metrics": "nothing feeds the metrics",
    "reset_metrics": "nothing feeds the metrics",
    "get_dashboard": "a page for a browser",
}
ONLY_SEEN_FAILING = {
    "get_mesh_state": 503,
    "join_mesh": 503,
    "leave_mesh": 503,
    "send_heartbeat": 503,
    "gossip": 503,
    "hold_election": 503,
    "clear_history": 500,
    "receive_whatsapp_message": 500,
    "receive_agent_message": 400,
}


def validate(value, schema):
    jsonschema.validate(value, schema | {"components": DESCRIPTION["components"]})


def test_every_operation_is_wrapped_or_listed_with_a_reason():
    source = "".join(path.read_text() for path in (ROOT / "astromesh_adk").rglob("*.py"))
    wrapped = set(re.findall(r"(\w+)\.build\(", source))
    assert sum(map(len, NODE["paths"].values())) == 54
    assert OPERATIONS.keys() - wrapped == NOT_WRAPPED.keys()


@pytest.fixture
def watched():
    """A client whose traffic passes through a recorder."""
    hangups = {"ASTROMESH_SSE_POLL_INTERVAL": "0.01", "ASTROMESH_SSE_IDLE_EXIT_AFTER": "1"}
    with (
        start_node(WHATSAPP_VERIFY_TOKEN="let-me-in", **hangups) as node,
        httpx.Client(base_url=node.url, headers={"Connection": "close"}) as upstream,
    ):
        answers = []

        def relay(peer):
            headers = {"Content-Type": "application/json"}
            answer = upstream.request(peer.method, peer.target, content=peer.body, headers=headers)
            answers.append(answer)
            peer.respond(answer.status_code, answer.content)

        with Server(relay, chain_route=True) as server:
            yield NodeClient(server.url, timeout=30), answers, upstream


def test_every_operation_answers_as_described(watched):
    client, answers, upstream = watched
    seen, failed = set(), {}

    def check(name, answer):
        responses = OPERATIONS[name]["responses"]
        described = responses[str(answer.status_code) if answer.is_success else "default"]
        media = answer.headers.get("content-type", "text/plain").partition(";")[0]
        body = answer.json() if media == "application/json" else answer.text
        validate(body, described["content"][media]["schema"])
        seen.add(name)

    def call(name, *args, **kwargs):
        module = f"astromesh_node_api.api.{OPERATIONS[name]['tags'][0]}.{name}"
        try:
            return client.send(importlib.import_module(module).build(*args, **kwargs))
        except RemoteError as error:
            failed[name] = error.status
        finally:
            check(name, answers[-1])

    def run(agent, query):
        return call("run_agent", agent, body=models.AgentRunRequest(query=query, session_id=query))

    def start(name):
        return call("run_workflow", name, body=models.WorkflowRunRequest(query="hi")).run_id

    manifest = call("get_agent", "echo") | {"metadata": {"name": "copy"}}
    call("create_agent", body=manifest)
    call("update_agent", "copy", body=manifest)
    for name in ("deploy_agent", "pause_agent", "delete_agent"):
        call(name, "copy")
    call("get_chain", "chained")
    for agent in ("clock", "chained", "gated"):
        run(agent, "hi")
    run("guarded", "salaries")
    run("proposer", '/call shop_refund {"order": 7}')
    call("get_trace", run("scorer", '/say {"score": 1}').trace["trace_id"])

    decision = models.DecisionRequest(approver="lead")
    call("get_workflow", "reviewed")
    call("get_run", start("plain"))
    call("get_run", start("doomed"))
    start("reviewed")
    call("approve_run", start("reviewed"), body=decision)
    call("reject_run", start("reviewed"), body=decision)
    call("resume_run", start("paid"), body=models.ResumeRequest(payload={"amount": 1}))
    call("register_workflow", body=models.RegisterBlueprintRequest(workflow=workflow("w", SAY)))

    call("ingest_document", body=models.RAGIngestRequest(pipeline="docs", document="text"))
    call("query_pipeline", body=models.RAGQueryRequest(pipeline="docs", query="text"))
    call("create_pipeline", body=pipeline("p"))
    call("update_pipeline", "p", body=pipeline("p"))
    call("get_pipeline", "p")
    call("delete_pipeline", "p")

    call("execute_tool", body=models.ToolExecuteRequest(tool_name="datetime_now"))
    call("get_integration", "http")
    call("get_template", call("list_templates")[0].name)
    call("get_history", "echo", "session")
    call("clear_history", "echo", "session")
    call("search_memory", "echo")
    challenge = {"hub_mode": "subscribe", "hub_verify_token": "let-me-in", "hub_challenge": "42"}
    assert call("verify_whatsapp_webhook", **challenge) == "42"
    assert call("verify_agent_webhook", "inbox", "whatsapp", **challenge) == "42"
    # The node does not describe these two bodies, so only a plain request can send one.
    call("receive_agent_message", "inbox", "whatsapp")
    message = {"id": "1", "from": "1", "type": "text", "text": {"body": "hi"}}
    inbound = {"entry": [{"changes": [{"field": "messages", "value": {"messages": [message]}}]}]}
    url = "/v1/agents/inbox/channels/whatsapp/webhook"
    check("receive_agent_message", upstream.post(url, json=inbound))
    check("receive_whatsapp_message", upstream.post("/v1/channels/whatsapp/webhook", json={}))
    call("receive_whatsapp_message")
    data = json.loads(call("follow_events").removeprefix("data: "))
    validate(data, {"$ref": "#/components/schemas/ChannelEvent"})

    call("join_mesh", body={})
    call("send_heartbeat", body={})
    call("leave_mesh", body=models.LeaveRequest(node_id="n"))
    call("gossip", body=models.GossipRequest(nodes=[]))
    call("hold_election", body=models.ElectionRequest(candidate_id="n", node_id="n"))
    for name in sorted(OPERATIONS.keys() - seen - {"open_socket"}):
        call(name)  # the rest need no arguments
    assert failed == ONLY_SEEN_FAILING


def test_every_socket_event_is_as_described(node):
    schema = OPERATIONS["open_socket"]["responses"]["101"]["content"]["application/json"]["schema"]
    socket = websocket.create_connection(f"{node.url.replace('http', 'ws')}/v1/ws/agent/clock")
    kinds = []
    for text in (msgspec.json.encode(models.SocketQuery(query="hi")), "not JSON"):
        socket.send(text)
        while True:
            validate(event := json.loads(socket.recv()), schema)
            kinds.append(event["type"])
            if event["type"] in ("done", "error"):
                break
    socket.close()
    assert kinds == ["status", "tool_call", "tool_result", "token", "done", "error"]
