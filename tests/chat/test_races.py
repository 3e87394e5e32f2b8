"""Pages that leave, stop and reload at random moments."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.chat.support import PROTOCOLS, until

QUERY = "/think Wait.\n/sleep 0.05\n/call {tool} {{}}\n/say One two three"
TOOLS = {"local": "count_rows", "impatient": "count_rows", "clock": "datetime_now"}


@pytest.mark.slow
def test_each_turn_calls_one_hook_and_frees_its_chat(site):
    def visit(seed):
        chance = random.Random(seed)
        agent = chance.choice(list(TOOLS))
        chat = site.chat(agent, chance.choice(PROTOCOLS))
        reply = chat.say(QUERY.format(tool=TOOLS[agent]))
        leaves, stops = chance.random() < 0.6, chance.random() < 0.4
        time.sleep(chance.random() * 0.2)
        if leaves:
            reply.leave()
        if stops:
            chat.stop()
        resumed = chat.resume().read()
        (hook,) = until(chat.hooks)
        if hook["kind"] == "result":
            assert resumed.answer == "One two three" or (stops and resumed.status == 204)
        else:
            assert stops or (leaves and agent == "impatient"), hook
        if not leaves and resumed.status == 200:
            assert resumed.events == reply.events
        reply.leave()
        until(lambda: chat.say("/say Next", "next").answer == "Next", 5)
        assert len(chat.hooks()) == 2

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(visit, range(60)))
