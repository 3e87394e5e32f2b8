"""App tools, approvals, teams and checkpointed batches on a real node, for round after round."""

import collections
import contextlib
import itertools

import pytest

from astromesh_adk import Agent, AgentTeam, ConfigurationError, RunContext, tool
from tests.soak.gauges import Gauges
from tests.support.hosting import Host
from tests.support.modes import Async, Blocking, collect

ROUNDS, USERS, BATCH = 10, 8, 40
ECHO = Agent("echo")


@pytest.mark.timeout(900)
def test_soak(node, tmp_path):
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
        context = {"user": user}
        assert user in (await mode.run(shop, host.call("who"), context=context)).answer

        asked = await mode.run(shop, host.propose("refund", number=number), context=context)
        await (mode.confirm if number % 2 else mode.reject)(shop, asked)
        with pytest.raises(ConfigurationError):
            await mode.confirm(shop, asked)
        assert refunds.pop((user, number), 0) == number % 2

        for turn in "abc":  # on one socket
            assert await collect(mode.stream(ECHO, user + turn, user).text()) == [
                f"You said: {user}{turn}"
            ]
        result = (await collect(mode.stream(team, user)))[-1].result
        assert result.answer.count(f"You said: {user}") == 2

    async def one_round(mode):
        await mode.gather(one_user(mode) for _ in range(USERS))
        checkpoint = tmp_path / f"{next(names)}.db"
        queries = [f"{checkpoint.name} {number}" for number in range(BATCH)]
        node.model.requests.clear()
        await mode.run_many(ECHO, queries[: BATCH // 2], checkpoint=checkpoint)
        results = await mode.run_many(ECHO, queries, checkpoint=checkpoint)
        assert [result.answer for result in results] == [f"You said: {q}" for q in queries]
        assert len(node.model.requests) == BATCH

    gauges = Gauges()
    with contextlib.ExitStack() as stack:
        host = Host(node, True, stack)
        shop, team = (
            host.agent(who, refund),
            AgentTeam("pair", "parallel", [ECHO, Agent("two words")]),
        )
        for _ in range(ROUNDS):
            for mode in (Async(), Blocking()):
                mode.drive(one_round(mode))
            gauges.read()
    assert not refunds
    gauges.check()
