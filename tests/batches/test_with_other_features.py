import pytest

from astromesh_adk import Agent, AgentTeam, RunContext, serve_tools, tool
from tests.batches.gateways import TokenBucket, answers, numbers
from tests.support.hosting import deployed, private_call


def whoami(ctx: RunContext) -> str:
    """Names the customer."""
    return ctx.context["user"]


async def test_each_items_tools_run_in_the_app_as_that_items_user(mode, node, path):
    config = {"endpoint": node.model.url}
    shop = Agent(f"batch-{mode.name}", "vllm/x", tools=[whoami], model_config=config)
    items = [
        {"query": private_call("whoami"), "context": {"user": f"user-{number}"}}
        for number in range(6)
    ]
    with serve_tools(shop), deployed(node, shop):
        for _ in range(2):
            outcomes = await mode.run_many(shop, items, checkpoint=path)
            assert [outcome.steps[0]["observation"] for outcome in outcomes] == [
                item["context"]["user"] for item in items
            ]


async def test_a_resumed_result_can_still_be_confirmed_once(mode, model, path):
    @tool(requires_approval=True)
    def refund(number: int) -> str:
        """Refunds an order."""
        refunded.append(number)
        return "refunded"

    refunded = []
    shop = Agent("shop", "vllm/x", tools=[refund], model_config={"endpoint": model.url})
    for _ in range(2):
        (waiting,) = await mode.run_many(shop, ['/call refund {"number": 7}'], checkpoint=path)
    assert refunded == []
    await mode.confirm(shop, waiting)
    assert refunded == [7]


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["pipeline", "parallel"])
async def test_a_teams_members_take_turns_without_using_up_its_timeout(mode, serve, pattern):
    serve(gateway := TokenBucket(1000, 1000))
    team = AgentTeam("pair", pattern, [Agent("writer"), Agent("editor")])
    outcomes = await mode.run_many(team, numbers(10), rate=10, timeout=1)
    assert all(isinstance(answer, str) for answer in answers(outcomes)), outcomes
    assert gateway.passed[-1] - gateway.passed[0] > 1
