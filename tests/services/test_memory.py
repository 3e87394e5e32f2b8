"""Conversations on a node with real Redis memory."""

import pytest

from astromesh_adk import Agent, AgentTeam, connect
from tests.support.nodes import start_node
from tests.support.processes import service
from tests.support.server import reserved_port


@pytest.fixture(scope="module")
def remembering(tmp_path_factory):
    port = reserved_port()
    redis = ["redis-server", "--port", port, "--bind", "127.0.0.1", "--save", ""]
    with service(redis, port, tmp_path_factory.mktemp("redis")), start_node({}) as node:
        store = {"backend": "redis", "connection": {"url": f"redis://127.0.0.1:{port}/0"}}
        settings = {
            "memory": {"conversational": store},
            "model_config": {"endpoint": node.model.url},
        }
        for name in ("one", "two"):
            (agent := Agent(name, "vllm/scripted", **settings)).bind(node.url, proxy=False)
            agent.deploy_sync()
        yield node


@pytest.fixture
def heard(remembering):
    connect(remembering.url)
    requests = remembering.model.requests
    return lambda: [m["content"] for m in requests[-1]["messages"] if m["role"] == "user"]


async def test_a_session_id_continues_a_conversation(ask, heard):
    result = await ask("My PIN is 4711", Agent("one"))
    await ask("What is it?", Agent("one"), session_id=result.session_id)
    assert heard() == ["My PIN is 4711", "What is it?"]


@pytest.mark.parametrize("second", ["one", "two"])
async def test_callers_with_no_session_id_share_nothing(ask, heard, second):
    await ask("My PIN is 4711", Agent("one"))
    await ask("What is it?", Agent(second))
    assert heard() == ["What is it?"]


async def test_two_agents_share_the_history_of_one_session_id(ask, heard):
    result = await ask("My PIN is 4711", Agent("one"))
    await ask("What is it?", Agent("two"), session_id=result.session_id)
    assert heard() == ["My PIN is 4711", "What is it?"]


async def test_each_member_of_a_team_has_its_own_history(ask, heard):
    team = AgentTeam("team", "pipeline", [Agent("one"), Agent("two")])
    result = await ask("first", team)
    await ask("second", team, session_id=result.session_id)
    assert heard() == ["You said: first", "You said: second"]
