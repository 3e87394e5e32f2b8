"""A user's program. The type checkers have to accept it, each ignore included."""

# pyright: strict, reportUnnecessaryTypeIgnoreComment=error
from dataclasses import dataclass
from typing import Any, assert_type

from astromesh_adk import (
    ADKError,
    Agent,
    AsyncNodeClient,
    NodeClient,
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
    assert_type((await ctx.run_default()).answer, str)
    return assert_type(await ctx.complete("q"), str)


@agent("blocks")
def blocks(ctx: RunContext) -> str:
    assert_type(ctx.run_default(stream=True).answer, str)
    return ctx.complete("q").upper()


support = Agent("support")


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
