"""A user's program. The type checkers have to accept it, each ignore included."""

# pyright: strict, reportUnnecessaryTypeIgnoreComment=error
from dataclasses import dataclass
from typing import Any, Literal, assert_type

from astromesh_adk import (
    ADKError,
    Agent,
    AgentTeam,
    AsyncNodeClient,
    NodeClient,
    PendingCall,
    RunContext,
    RunResult,
    StreamEvent,
    Tool,
    agent,
    streaming,
    sync,
    tool,
)
from astromesh_node_api.api.system import get_health
from astromesh_node_api.models import AgentSummary, Health


@dataclass
class Invoice:
    total: int


@dataclass
class Receipt:
    number: int


@tool
def add(a: int, b: int) -> int:
    return a + b


@agent(name="billing", model="openai/gpt-4o-mini", tools=[add], output_type=Invoice)
async def billing(ctx: RunContext) -> None:
    """Write invoices."""


class Researcher(Agent):
    name, model = "researcher", "ollama/llama3"
    tools = [add]

    def handle(self, ctx: RunContext) -> str:
        return ctx.query


class Lookup(Tool):
    name, description = "lookup", "Looks up an order."

    def parameters(self) -> dict[str, Any]:
        return {"number": {"type": "integer"}}

    async def execute(self, args: dict[str, Any], ctx: RunContext | None = None) -> str:
        return "shipped"


@agent("awaits", tools=[Lookup()])
async def awaits(ctx: RunContext) -> str:
    assert_type(await ctx.run_default(), RunResult[Any])
    assert_type(await ctx.call_tool("lookup", {"number": 1}), Any)
    await ctx.complete(7)  # type: ignore[arg-type]
    return assert_type(await ctx.complete("q"), str)


@agent("blocks")
def blocks(ctx: RunContext) -> str:
    assert_type(ctx.run_default(stream=True).answer, str)
    assert_type(ctx.run_default().cost, float | None)
    assert_type(ctx.origin, Literal["human", "agent"])
    ctx.run_default(streams=True)  # type: ignore[call-arg]
    ctx.call_tool("lookup", ["number"])  # type: ignore[arg-type]
    return ctx.complete("q").upper()


support = Agent("support")
clerk = Agent("clerk", output_type=Invoice)
desk = AgentTeam("desk", "pipeline", [support, billing], output_type=Invoice)
crew = AgentTeam("crew", "supervisor", supervisor=support, workers=[clerk, desk])


def blocking() -> None:
    assert_type(add(1, 2), int)
    assert_type(Researcher().run_sync("q").answer, str)
    assert_type(support.run_sync("q", output_type=Invoice).output, Invoice)
    assert_type(billing.run_sync("q", timeout=5).output, Invoice)
    outcomes = support.run_many_sync(["q", {"query": "q"}], output_type=Invoice)
    assert_type(outcomes, list[RunResult[Invoice] | ADKError])
    for _, outcome in billing.iter_many_sync(["q"], checkpoint="job.db", max_cost=5):
        assert_type(outcome, RunResult[Invoice] | ADKError)
    with support.stream_sync("q", output_type=Invoice) as stream:
        assert_type(next(stream), StreamEvent)
        assert_type(next(sync.sse_events(stream)), str)
        assert_type(stream.result.output, Invoice)
    with NodeClient() as client:
        assert_type(client.agents.list(), list[AgentSummary])
        assert_type(client.send(get_health.build()), Health)
    support.run_sync("q", timeout="soon")  # type: ignore[call-overload]
    add("one", 2)  # type: ignore[arg-type]


async def awaited() -> None:
    assert_type(await support.run("q"), RunResult[Any])
    assert_type((await billing.run("q")).output, Invoice)
    async for event in support.stream("q"):
        assert_type(event, StreamEvent)
    async for text in streaming.ws_messages(support.stream("q").chunks()):
        assert_type(text, str)
    assert_type(await AsyncNodeClient().health(), Health)


def output_types_when_blocking() -> None:
    """An agent's or a team's type holds, unless the call names another."""
    assert_type(crew.run_sync("q"), RunResult[Any])
    assert_type(desk.run_sync("q").output, Invoice)
    assert_type(desk.run_sync("q", output_type=Receipt).output, Receipt)
    assert_type(support.run_sync("q", output_type=list[Receipt]).output, list[Receipt])

    assert_type(clerk.stream_sync("q").result.output, Invoice)
    assert_type(clerk.stream_sync("q", output_type=Receipt).result.output, Receipt)
    with desk.stream_sync("q", tool_results=True) as stream:
        assert_type(stream.result.output, Invoice)

    assert_type(desk.run_many_sync(["q"]), list[RunResult[Invoice] | ADKError])
    assert_type(next(desk.iter_many_sync(["q"])), tuple[int, RunResult[Invoice] | ADKError])
    _, outcome = next(clerk.iter_many_sync(["q"], output_type=Receipt))
    assert_type(outcome, RunResult[Receipt] | ADKError)

    asked = clerk.run_sync("q")
    assert_type(asked.pending, PendingCall | None)
    assert_type(clerk.confirm_sync(asked).output, Invoice)
    assert_type(desk.reject_sync(asked).output, Invoice)
    assert_type(clerk.confirm_sync(asked, output_type=Receipt).output, Receipt)
    assert_type(support.reject_sync(asked, output_type=Receipt).output, Receipt)
    assert_type(RunResult.from_dict(asked.to_dict(), Invoice).output, Invoice)


async def output_types_when_awaited() -> None:
    assert_type((await desk.run("q")).output, Invoice)
    assert_type((await crew.run("q", output_type=Receipt)).output, Receipt)

    assert_type(desk.stream("q").result.output, Invoice)
    assert_type(clerk.stream("q", output_type=Receipt).result.output, Receipt)
    async with billing.stream("q", via="http") as stream:
        assert_type(stream.result.output, Invoice)

    assert_type(await clerk.run_many(["q"]), list[RunResult[Invoice] | ADKError])
    outcomes = await desk.run_many(["q"], output_type=Receipt)
    assert_type(outcomes, list[RunResult[Receipt] | ADKError])
    async for item in desk.iter_many(["q"], max_tokens=100):
        assert_type(item, tuple[int, RunResult[Invoice] | ADKError])
    async for _, outcome in support.iter_many(["q"], output_type=Receipt):
        assert_type(outcome, RunResult[Receipt] | ADKError)

    asked = await clerk.run("q")
    assert_type((await desk.confirm(asked)).output, Invoice)
    assert_type((await clerk.reject(asked)).output, Invoice)
    assert_type((await support.confirm(asked, output_type=Receipt)).output, Receipt)
    assert_type((await clerk.reject(asked, output_type=Receipt)).output, Receipt)
