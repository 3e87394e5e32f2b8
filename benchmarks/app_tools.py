"""What an app's tools and approvals cost, on a real node with a scripted model."""

import json
import statistics
import time

from astromesh_adk import Agent, RunContext, serve_tools, tool
from astromesh_adk.testing import local_node
from scripts.node_env import node_python

RUNS = 60
CONTEXT = {"user": 7}


def find_order(number: int, ctx: RunContext) -> dict:
    return {"number": number, "user": ctx.context["user"]}


@tool(requires_approval=True)
def refund(number: int) -> str:
    return "Refunded."


def calls(count):
    arguments = json.dumps({"path": "/find_order", "body": {"number": 1}})
    return f"/call http_post {arguments}\n" * count or "/say Hello"


def median_ms(work):
    times = []
    for _ in range(RUNS):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times) * 1000


def main():
    with local_node({"plain": {}}, python=node_python("0.74.1")) as node:
        config = {"endpoint": node.model.url}
        shop = Agent("shop", "vllm/scripted", tools=[find_order, refund], model_config=config)
        plain = Agent("plain")
        for agent in (shop, plain):
            agent.bind(node.url, proxy=False)

        def run(count):
            steps = shop.run_sync(calls(count), context=CONTEXT).steps
            assert [step["action"] for step in steps[:-1]] == ["find_order"] * count

        def stream(count):
            events = list(shop.stream_sync(calls(count), context=CONTEXT))
            assert [event.type for event in events].count("step") == count

        def approve():
            result = shop.confirm_sync(shop.run_sync('/call app_refund {"number": 1}'))
            assert result.steps[0]["observation"] == "Refunded."

        rows = {
            "A run of an agent with no tools": lambda: plain.run_sync(calls(0), context=CONTEXT),
            "A run with a credential and no call": lambda: run(0),
            "A run with 1 call": lambda: run(1),
            "A run with 10 calls": lambda: run(10),
            "A stream with 10 live calls": lambda: stream(10),
            "A run that ends in a pending call, and its `confirm`": approve,
        }
        with serve_tools(shop):
            shop.deploy_sync()
            print(f"| Work, the node's included | Median of {RUNS} |\n|---|---|")
            for name, work in rows.items():
                print(f"| {name} | {median_ms(work):.1f} ms |", flush=True)


if __name__ == "__main__":
    main()
