"""Each namespace of the node client, on the real node."""

import json
import os

import httpx
import pytest

from astromesh_adk import (
    Agent,
    AgentNotFoundError,
    ConfigurationError,
    RemoteError,
    RemoteTimeoutError,
)
from astromesh_node_api.api.agents import get_agent
from tests.support.nodes import AGENTS, CURRENT, SAY, pipeline, start_node, workflow


@pytest.fixture
def client(mode, node):
    return mode.client()


@pytest.fixture
def name():
    return f"made-{os.urandom(4).hex()}"


async def test_an_agents_life(client, name):
    manifest = await client.send(get_agent.build("echo"))
    manifest["metadata"]["name"] = name
    assert (await client.agents.create(manifest)).status == "registered"
    with pytest.raises(AgentNotFoundError):
        await client.agents.run(name, "a draft")
    assert (await client.agents.deploy(name)).status == "deployed"
    assert (await client.agents.run(name, "hi")).answer == "You said: hi"
    assert (await client.agents.pause(name)).status == "paused"
    with pytest.raises(AgentNotFoundError):
        await client.agents.run(name, "paused")
    assert (await client.agents.update(name, manifest)).status == "updated"
    with pytest.raises(ConfigurationError, match="is named"):
        await client.agents.update("echo", manifest)
    assert (await client.agents.delete(name)).status == "removed"
    with pytest.raises(AgentNotFoundError):
        await client.agents.get(name)


async def test_the_list_shows_build_errors(client):
    [draft] = [agent for agent in await client.agents.list() if agent.name == "unbuildable"]
    assert draft.status == "draft"
    assert "no-such-pattern" in draft.error


async def test_a_manifests_keys_are_hidden_and_survive_an_edit(client, name):
    manifest = await client.send(get_agent.build("echo"))
    manifest["metadata"]["name"] = name
    manifest["spec"]["model"]["primary"]["api_key"] = "sk-inline-secret"
    await client.agents.apply(manifest)
    edited = await client.agents.get(name)
    assert "sk-inline-secret" not in json.dumps(edited)
    edited["spec"]["prompts"] = {"system": "/say edited"}
    await client.agents.apply(edited)
    assert (await client.agents.run(name, "hi")).answer == "edited"
    assert "sk-inline-secret" in json.dumps(await client.send(get_agent.build(name)))
    edited["metadata"]["name"] = f"{name}-copy"
    with pytest.raises(ConfigurationError, match=r"spec\.model\.primary\.api_key is <hidden"):
        await client.agents.apply(edited)


async def test_chain(client):
    assert [link.agent for link in (await client.agents.chain("chained")).links] == ["echo"]
    with pytest.raises(RemoteError, match="does not declare") as caught:
        await client.agents.chain("echo")
    assert type(caught.value) is RemoteError


async def test_connections_are_used_for_one_run(client, serve):
    own = serve(lambda peer: peer.respond(200, {}))
    connections = {"erp": {"base_url": own.url, "api_key": "for-this-run"}}
    asked = await client.agents.run("gated", "Order", connections=connections)
    await client.agents.run("gated", "si", asked.session_id, connections=connections)
    assert [write.target for write in own.requests] == ["/orders"]
    assert "for-this-run" in own.requests[0].headers["x-api-key"]


async def test_workflows(client, name):
    assert {"plain", "reviewed"} <= set(names := await client.workflows.list())
    assert not [name for name in names if "chain" in name]
    assert [step.name for step in (await client.workflows.get("reviewed")).steps] == ["gate", "say"]
    outcome = await client.workflows.run("plain", "one", trigger={"extra": " two"})
    assert outcome.steps["say"].output["answer"] == "You said: one two"
    assert (await client.workflows.run("doomed", "hi")).status == "failed"
    assert (await client.workflows.register(workflow(name, SAY))).workflow_name == name
    assert (
        await client.workflows.run(name, trigger={"query": "", "extra": ""})
    ).status == "completed"


async def test_approving_while_another_waits(mode, client):
    run_id = (await client.workflows.run("reviewed", "hi", trigger={"extra": ""})).run_id
    assert run_id in [approval.run_id for approval in await client.workflows.approvals("lead")]
    assert await client.workflows.approvals("someone else") == []
    with pytest.raises(RemoteTimeoutError):
        await client.workflows.wait(run_id, timeout=0.2)

    async def wait():
        return await client.workflows.wait(run_id)

    async def approve():
        await mode.sleep(0.2)
        return await client.workflows.approve(run_id, "lead", "Fine")

    assert [end.status for end in await mode.gather([wait(), approve()])] == ["completed"] * 2
    with pytest.raises(RemoteError) as caught:
        await client.workflows.approve(run_id, "lead")
    assert caught.value.status == 409


async def test_rejecting_and_resuming(client):
    run_id = (await client.workflows.run("reviewed", "hi")).run_id
    await client.workflows.reject(run_id, "lead")
    assert (await client.workflows.get_run(run_id)).status == "rejected"
    run_id = (await client.workflows.run("paid")).run_id
    outcome = await client.workflows.resume(run_id, {"amount": 12})
    assert outcome.steps["say"].output["answer"] == "You said: 12"


async def test_a_second_ingest_keeps_the_first(client, name):
    documents = [f"penguins swim {name}", f"camels walk {name}"]
    for document in documents:
        assert (await client.rag.ingest("docs", document, metadata={"by": name})).chunks == 1
    matches = await client.rag.query("docs", documents[0], top_k=50)
    assert [match.content for match in matches if match.metadata["by"] == name] == documents


async def test_pipelines(client, name):
    assert (await client.rag.create_pipeline(pipeline(name))).status == "created"
    changed = await client.rag.get_pipeline(name)
    changed["spec"]["description"] = "changed"
    await client.rag.update_pipeline(name, changed)
    assert [p.description for p in await client.rag.pipelines() if p.name == name] == ["changed"]
    assert (await client.rag.delete_pipeline(name)).status == "removed"


async def test_lookups(mode, client):
    assert (await client.health()).version == (await client.system.status()).version == CURRENT
    assert (await client.system.doctor()).checks["runtime"].status == "ok"
    trace_id = (await mode.run(Agent("echo"), "hi")).trace["trace_id"]
    assert (await client.traces.list(agent="echo", limit=1))[0]["trace_id"] == trace_id
    assert (await client.traces.get(trace_id))["agent"] == "echo"
    assert {tool.type_ for tool in await client.tools.list()} == {"builtin", "integration"}
    assert all(tool.parameters for tool in await client.tools.builtin())
    assert "http" in [integration.slug for integration in await client.integrations.list()]
    assert "post" in [action.name for action in (await client.integrations.get("http")).actions]
    assert (await client.templates.get((await client.templates.list())[0].name)).agent_config
    with pytest.raises(RemoteError, match="Mesh not enabled"):
        await client.mesh.state()


async def test_channel_events_reconnect_without_duplicates(mode):
    def receive(text):
        message = {"id": text, "from": "1", "type": "text", "text": {"body": text}}
        changes = [{"field": "messages", "value": {"messages": [message]}}]
        url = f"{node.url}/v1/agents/inbox/channels/whatsapp/webhook"
        httpx.post(url, json={"entry": [{"changes": changes}]}).raise_for_status()

    quick_hangups = {"ASTROMESH_SSE_POLL_INTERVAL": "0.02", "ASTROMESH_SSE_IDLE_EXIT_AFTER": "2"}
    with start_node({"inbox": AGENTS["inbox"]}, **quick_hangups) as node:
        receive("before")
        async with mode.client(node.url).channels.events("inbox") as events:
            first = await anext(events)
            await mode.sleep(1)
            receive("after")
            second = await anext(events)
    assert [(event.direction, event.text) for event in (first, second)] == [
        ("in", "before"),
        ("in", "after"),
    ]


async def test_each_hidden_key_stays_with_its_endpoint(client, name):
    candidates = [
        {
            "source": "openai_compat",
            "endpoint": f"http://127.0.0.1:{port}",
            "api_key": f"key-{port}",
        }
        for port in (1, 2)
    ]
    others = {
        "dsn": "postgresql+asyncpg://me:key-3@db",
        "secret_key": "key-4",
        "accessToken": "key-5",
    }
    spec = {"model": {"default": {"candidates": candidates}}, "notes": others}
    await client.agents.apply({"metadata": {"name": name}, "spec": spec}, unchecked=["spec.notes"])
    edited = await client.agents.get(name)
    assert "key-" not in json.dumps(edited)
    for manifest_spec in (spec, edited["spec"]):
        manifest_spec["model"]["default"]["candidates"].reverse()
    for _ in range(2):
        await client.agents.apply(edited, unchecked=["spec.notes"])
        assert (await client.send(get_agent.build(name)))["spec"] == spec | {"skills": []}


async def test_a_rejected_run_goes_on_at_its_on_reject_step(client, name):
    gate = {"name": "gate", "approval": {"approver": "lead", "prompt": "Go?", "on_reject": "say"}}
    await client.workflows.register(workflow(name, gate, SAY))
    run_id = (await client.workflows.run(name, "hi", trigger={"extra": ""})).run_id
    await client.workflows.reject(run_id, "lead")
    assert (await client.workflows.get_run(run_id)).status == "completed"
