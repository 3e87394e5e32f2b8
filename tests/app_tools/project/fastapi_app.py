"""The same app as django_app, on FastAPI and in the async mode."""

import contextlib
import os
import sqlite3

from fastapi import FastAPI

from astromesh_adk import ADKError, RunContext, RunResult, connect, tool
from astromesh_adk.contrib.asgi import tools_app
from tests.app_tools.project.actions import act, clerk
from tests.support.hosting import SECRET


def sql(statement, *values):
    with contextlib.closing(sqlite3.connect(os.environ["DATABASE"], 60)) as database, database:
        return database.execute(statement, values).fetchall()


def orders(ctx: RunContext) -> dict:
    rows = sql("select id, tenant from orders where tenant = ?", ctx.context["tenant"])
    return {"rows": [{"id": id, "tenant": tenant} for id, tenant in rows], "process": os.getpid()}


async def count(ctx: RunContext) -> int:
    return len(orders(ctx)["rows"])


@tool(requires_approval=True)
def refund(number: int, ctx: RunContext) -> None:
    update = "update orders set refunds = refunds + 1 where id = ? and tenant = ?"
    sql(update, number, ctx.context["tenant"])


agent = clerk(orders, count, refund)
app = FastAPI()
app.mount("/agent-tools", tools_app(agent))
connect(os.environ["NODE_URL"], tools_url=os.environ["TOOLS_URL"], tools_secret=SECRET)


@app.post("/act")
async def view(request: dict):
    try:
        match request:
            case {"confirm": result}:
                return (await agent.confirm(RunResult.from_dict(result))).to_dict()
            case {"stream": query, "tenant": tenant}:
                stream = agent.stream(query, context={"tenant": tenant})
                return {"events": [[event.type, event.step] async for event in stream]}
            case {"run": query, "tenant": tenant} if "blocking" not in request:
                return (await agent.run(query, context={"tenant": tenant})).to_dict()
        return act(agent, request)
    except ADKError as error:
        return {"error": repr(error)}
