"""Chats on two workers that share Redis, and on a node whose agents share a Redis for memory."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from astromesh_adk import Agent
from astromesh_adk.contrib.asgi import chat_app
from tests.chat.support import PROTOCOLS, chat_node, new_id, start_site
from tests.support.redis import redis_server


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("redis")) as url:
        yield url


@pytest.fixture(scope="module")
def site_node():
    with chat_node() as node:
        yield node


@pytest.fixture(scope="module")
def workers(redis, site_node, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with (
        start_site("django_wsgi", folder, site_node, ASTROMESH_STORE=redis) as blocking,
        start_site("starlette", folder, site_node, ASTROMESH_STORE=redis) as asynchronous,
    ):
        yield blocking, asynchronous


@pytest.fixture(params=[1, -1], ids=["from_wsgi", "from_asgi"])
def chats(request, workers):
    """One chat, as each of the two workers serves it."""
    chat_id = new_id()
    return [worker.chat("local", "vercel", chat_id=chat_id) for worker in workers[:: request.param]]


def test_another_worker_replays_a_turn_and_follows_it(chats):
    here, there = chats
    query, release = here.site.hold()
    long_answer = " ".join(f"ñ{number}" for number in range(2000))
    whole = here.say(f"{query}\n/say {long_answer}").read_until('"hold"')
    resumed = there.resume().read_until('"hold"')
    assert there.say("meanwhile").read().status == 409
    release()
    assert resumed.events == whole.events
    assert resumed.answer == long_answer


def test_another_worker_stops_a_turn(chats):
    here, there = chats
    reply = here.say("/sleep 20").read_until("data:")
    assert there.stop().status == 204
    assert reply.types[-1] == "abort"
    assert there.say("/say Next").answer == "Next"


def test_a_message_and_an_approval_sent_to_both_workers_run_once(chats):
    with ThreadPoolExecutor(6) as pool:
        asked = pool.map(lambda chat: chat.say('/call refund {"number": 7}', "m").read(), chats * 3)
        (pending_id,) = {reply.pending_id for reply in asked}
        answers = set(pool.map(lambda chat: chat.decide(pending_id, True).answer, chats * 3))
    first, second = chats[0].hooks()
    assert answers == {second["answer"]}
    assert len(chats[0].site.journal(kind="refund", session_id=first["session_id"])) == 1


def test_when_a_worker_dies_its_readers_get_an_error_and_its_chats_are_freed(
    workers, redis, site_node, tmp_path
):
    with start_site("starlette", tmp_path, site_node, ASTROMESH_STORE=redis) as doomed:
        readers, (query, _) = [], doomed.hold()
        for protocol, survivor in zip(PROTOCOLS, workers * 2, strict=False):
            (chat := doomed.chat(protocol=protocol)).say(query).read_until('"hold"').leave()
            chat = survivor.chat(protocol=protocol, chat_id=chat.id)
            readers.append((chat, chat.resume().read_until('"hold"')))
        time.sleep(11)  # longer than a lock lasts, if it is not renewed
        assert all(chat.say("hi").read().status == 409 for chat, _ in readers)
        doomed.process.kill()
    for chat, reader in readers:
        assert reader.types[-1] in ("error", "RUN_ERROR")
        assert chat.say("/say Back").answer == "Back"


def test_without_its_store_a_running_turn_ends_well_and_a_new_one_is_refused(site_node, tmp_path):
    with contextlib.ExitStack() as redis:
        url = redis.enter_context(redis_server(tmp_path))
        with start_site("starlette", tmp_path, site_node, ASTROMESH_STORE=url) as site:
            chat, (query, release) = site.chat(), site.hold()
            reply = chat.say(query).read_until('"hold"')
            redis.close()
            assert site.chat().say("hi").read().status == 503
            release()
            assert reply.answer == "The tool said: released"
            assert [hook["kind"] for hook in chat.hooks()] == ["result"]


async def test_two_agents_with_one_chat_id_do_not_see_each_others_history(redis, site_node):
    memory = {"conversational": {"backend": "redis", "connection": {"url": redis}}}
    settings = {"memory": memory, "model_config": {"endpoint": site_node.model.url}}
    apps = {}
    for name in ("sales", "billing"):
        (agent := Agent(name, "vllm/scripted", **settings)).bind(site_node.url, proxy=False)
        await agent.deploy()
        apps[name] = chat_app(agent, owner=lambda request: "ann")

    async def heard(name, message):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(apps[name])) as browser:
            await browser.post("http://app/", json={"id": "main", "message": message})
        messages = site_node.model.requests[-1]["messages"]
        return [message["content"] for message in messages if message["role"] == "user"]

    await heard("sales", "My PIN is 4711")
    assert await heard("billing", "What is it?") == ["What is it?"]
    assert await heard("sales", "What is it?") == ["My PIN is 4711", "What is it?"]
