"""`demo`: an agent on a real node answers from Python tools that run in this process."""

import argparse
import asyncio
import json
from typing import Any

from astromesh_adk._app_tools.server import serve_tools
from astromesh_adk._core.results import RunResult
from astromesh_adk._tools.context import RunContext
from astromesh_adk._tools.tool import tool
from astromesh_adk.agents import Agent
from astromesh_adk.cli.terminal import as_line
from astromesh_adk.testing import local_node, scripted_model

WHERE = "Where is order 1042?"
REFUND = "Please refund order 1042."
ADA = {"user": "ada"}
ORDERS = {("ada", 1042): {"item": "teapot", "price": "$38", "arrives": "Thursday"}}


@tool
def find_order(number: int, ctx: RunContext) -> dict[str, str]:
    """Looks up one of the customer's orders."""
    _show("python", f"find_order({number}) runs in this process, as {ctx.context['user']}")
    return ORDERS[ctx.context["user"], number]


@tool(requires_approval=True)
def refund(number: int, ctx: RunContext) -> str:
    """Refunds one of the customer's orders."""
    _show("python", f"refund({number}) runs in this process, as {ctx.context['user']}")
    return ORDERS[ctx.context["user"], number]["price"]


def demo(options: argparse.Namespace) -> int:
    print("Starting a real Astromesh node. Its model is scripted, so this needs no key,")
    print("and the cost is what gpt-4o-mini would have charged.", flush=True)
    key = {"OPENAI_API_KEY": "not-needed"}
    with local_node({}, env=key) as node, scripted_model(_script) as model:
        config = {"endpoint": model.url, "api_key_env": "OPENAI_API_KEY"}
        support: Agent = Agent(
            "support", "openai/gpt-4o-mini", tools=[find_order, refund], model_config=config
        )
        support.bind(node.url, proxy=False)
        with serve_tools(support):
            print('\nsupport = Agent("support", "openai/gpt-4o-mini", tools=[find_order, refund])')
            print("support.deploy_sync()")
            support.deploy_sync()
            print(f"\nsupport.run_sync({WHERE!r}, context={ADA})")
            _show_result(support.run_sync(WHERE, context=ADA))
            asyncio.run(_awaited(support))
    return 0


async def _awaited(support: Agent) -> None:
    print(f"\nasync for event in support.stream({WHERE!r}, context={ADA})")
    async for event in support.stream(WHERE, context=ADA):
        _show(event.type, event.step["name"] if event.step else event.content)
    print(f"\nresult = await support.run({REFUND!r}, context={ADA})")
    _show_result(result := await support.run(REFUND, context=ADA))
    print("\nawait support.confirm(result)")
    _show_result(await support.confirm(result))


def _script(messages: list[dict[str, Any]]) -> str:
    """Plays the model. What it says about the order comes from the tools' results."""
    text = messages[-1]["content"]
    if text == WHERE:
        return '/call find_order {"number": 1042}'
    if text == REFUND:
        return '/call refund {"number": 1042}'
    if messages[-1]["role"] == "user":  # the outcome of the approval
        price = text.partition("returned: ")[2].split('"')[1]
        return f"/say Done. {price} is on its way back to your card."
    if isinstance(order := json.loads(text)["data"], dict):
        return f"/say Your {order['item']} has shipped, and arrives on {order['arrives']}."
    return "/say I can refund that order as soon as you confirm."


def _show_result(result: RunResult) -> None:
    _show("answer", result.answer)
    if result.pending:
        _show("pending", f"{result.pending.tool} {result.pending.arguments}")
    cost = "" if result.cost is None else f", ${result.cost:.6f}"
    _show("usage", f"{result.tokens['input']} tokens in, {result.tokens['output']} out{cost}")


def _show(label: str, text: str) -> None:
    print(f"  {label:<8}{as_line(text)}".rstrip(), flush=True)
