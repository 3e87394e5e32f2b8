"""Chats under real servers: messages, approvals, reloads and stops, in each protocol."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.chat.support import PROTOCOLS, SERVERS, chat_node, start_site
from tests.soak.gauges import Gauges
from tests.support.hosting import private_call

ROUNDS, USERS = 10, 6


@pytest.fixture(scope="module")
def site_node(erp):
    with chat_node(erp=erp.url) as node:
        yield node


def converse(site, number):
    user, protocol = f"user{number}", PROTOCOLS[number % len(PROTOCOLS)]
    hosted = site.chat("hosted", protocol, user)
    assert f"order 1 of {user}" in hosted.say(private_call("find_order", number=1)).answer

    chat = site.chat("local", protocol, user)
    pending_id = chat.say('/call refund {"number": 7}').pending_id
    for _ in range(2):
        assert "refunded 7" in chat.decide(pending_id, True).answer
    assert len(site.journal(kind="refund", user=user)) == 1

    query, release = site.hold()
    chat.say(query).read_until('"hold"').leave()
    reloaded = chat.resume().read_until('"hold"')
    release()
    assert reloaded.answer == "The tool said: released"

    stopped = chat.say(site.hold()[0]).read_until('"hold"')
    assert chat.stop().status == 204
    stopped.read()
    assert chat.say(f"/say {user}").answer == user


@pytest.mark.timeout(900)
@pytest.mark.parametrize("server", SERVERS)
def test_soak(site_node, tmp_path, server):
    numbers = itertools.count()
    with start_site(server, tmp_path, site_node) as site, ThreadPoolExecutor(USERS) as pool:
        workers = psutil.Process(site.process.pid).children()
        gauges = Gauges((workers or [site.process])[0].pid)
        for _ in range(ROUNDS):
            list(pool.map(converse, [site] * USERS, itertools.islice(numbers, USERS)))
            gauges.read()
        gauges.check(spare=USERS)
