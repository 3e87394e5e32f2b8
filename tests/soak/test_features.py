"""Tools, approvals, guardrails, teams and batches, in this process and on a real node."""

import collections
import contextlib
import itertools

import pytest

from astromesh_adk import AgentTeam, Callbacks, ConfigurationError, RunContext, tool
from tests.soak.gauges import Gauges
from tests.support.hosting import Host
from tests.support.modes import Async, Blocking, collect

ROUNDS, USERS, BATCH = 10, 8, 40
RULES = {"input": [{"type": "topic_filter", "blocked_topics": ["salaries"], "action": "block"}]}


class Watcher(Callbacks):
    def __init__(self):
        self.results = []

    def on_tool_result(self, tool_name, arguments, result):
        self.results.append(result)


@pytest.mark.timeout(900)
@pytest.mark.parametrize("on_node", [True, False], ids=["node", "local"])
def test_soak(node, tmp_path, on_node):
    refunds, names = collections.Counter(), itertools.count()

    @tool
    def who(ctx: RunContext) -> str:
        """Names the user."""
        return ctx.context["user"]

    @tool(requires_approval=True)
    def refund(number: int, ctx: RunContext) -> str:
        """Refunds an order."""
        refunds[ctx.context["user"], number] += 1
        return "Refunded."

    async def one_user(mode):
        user = f"user-{(number := next(names))}-"
        context, watcher = {"user": user}, Watcher()
        result = await mode.run(shop, host.call("who"), context=context, callbacks=watcher)
        assert user in result.answer
        assert [user in str(value) for value in watcher.results] == [True]

        asked = await mode.run(shop, host.propose("refund", number=number), context=context)
        await (mode.confirm if number % 2 else mode.reject)(shop, asked)
        with pytest.raises(ConfigurationError):
            await mode.confirm(shop, asked)
        assert refunds.pop((user, number), 0) == number % 2

        for query in (f"{user}a", "All salaries", f"{user}b"):  # on a node, over one socket
            text = "".join(await collect(mode.stream(guarded, query, user).text()))
            assert (text == f"You said: {query}") == (user in query)
        result = (await collect(mode.stream(team, user)))[-1].result
        assert result.answer.count(f"You said: {user}") == 2

        async with mode.stream(guarded, "/sleep 0.2\n/say Never read") as abandoned:
            await anext(abandoned)

    async def one_round(mode):
        await mode.gather(one_user(mode) for _ in range(USERS))
        checkpoint = tmp_path / f"{next(names)}.db"
        queries = [f"{checkpoint.name} {number}" for number in range(BATCH)]
        node.model.requests.clear()
        await mode.run_many(plain, queries[: BATCH // 2], checkpoint=checkpoint)
        results = await mode.run_many(plain, queries, checkpoint=checkpoint)
        assert [result.answer for result in results] == [f"You said: {q}" for q in queries]
        assert len(node.model.requests) == BATCH

    gauges = Gauges()
    with contextlib.ExitStack() as stack:
        host = Host(node, on_node, stack)
        shop, plain, guarded = host.agent(who, refund), host.agent(), host.agent(guardrails=RULES)
        team = AgentTeam("pair", "parallel", [plain, guarded])
        for _ in range(ROUNDS):
            for mode in (Async(), Blocking()):
                mode.drive(one_round(mode))
            gauges.read()
    assert not refunds
    gauges.check()
