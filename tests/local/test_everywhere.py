"""Tools and hooks mean the same in a local run, on a node, in a team and on the command line."""

import contextlib
import subprocess
import sys
from decimal import Decimal

import pytest

from astromesh_adk import Agent, AgentTeam, Tool, ToolError, serve_tools, tool
from tests.support.hosting import Host, deployed


@pytest.fixture(params=["local", "node"])
def host(request, node):
    with contextlib.ExitStack() as stack:
        yield Host(node, request.param == "node", stack)


class Guarded(Agent):
    def on_tool_call(self, ctx, tool_name, args):
        self.heard.append((tool_name, args))
        if args["amount"] > 100:
            raise ToolError("Too much.")


def guarded(host, *tools):
    agent = Guarded("hooked", "vllm/x", model_config={"endpoint": host.node.model.url}, tools=tools)
    agent.heard = []
    if host.on_node:
        host.stack.enter_context(serve_tools(agent))
        host.stack.enter_context(deployed(host.node, agent))
    return agent


class Pay(Tool):
    name, description = "pay", "Pays."

    def __init__(self):
        self.paid = []

    def parameters(self):
        return {"amount": {"type": "integer"}}

    async def execute(self, args, ctx=None):
        self.paid.append((args["amount"], ctx.user_id))


async def test_a_hook_guards_a_tool_subclass(ask, host):
    agent = guarded(host, pay := Pay())
    await ask(host.call("pay", amount="5"), agent, context={"user_id": 7})
    assert "Too much." in (await ask(host.call("pay", amount=500), agent)).answer
    assert pay.paid == [(5, 7)]
    assert agent.heard == [("pay", {"amount": 5}), ("pay", {"amount": 500})]


async def test_an_approved_call_is_exact_and_heard_once(mode, host):
    refunded = []

    @tool(requires_approval=True)
    def refund(amount: Decimal):
        refunded.append(amount)

    agent = guarded(host, refund)
    result = await mode.run(agent, host.propose("refund", amount="1.2345678901234567891"))
    assert agent.heard == []
    await mode.confirm(agent, result)
    assert refunded == [Decimal("1.2345678901234567891")]
    assert agent.heard == [("refund", {"amount": refunded[0]})]


@pytest.mark.parametrize("pattern", ["pipeline", "parallel", "swarm"])
async def test_a_members_hooks_and_prompt_work_in_a_team(ask, options, model, pattern):
    heard = []

    class Member(Agent):
        def on_before_run(self, ctx):
            heard.append(ctx.agent_name)

        def system_prompt_fn(self, ctx):
            hand_over = '/call second {"query": "go"}' if pattern == "swarm" else "/say one"
            return hand_over if ctx.agent_name == "first" else f"/say for {ctx.user_id}"

    team = AgentTeam("team", pattern, [Member("first", **options), Member("second", **options)])
    assert (await ask("hi", team, context={"user_id": 7})).answer.endswith("for 7")
    assert sorted(heard) == ["first", "second"]


def command(*arguments):
    done = subprocess.run([sys.executable, "-m", "astromesh_adk", *arguments], capture_output=True)
    return (done.stdout + done.stderr).decode()


def test_a_tools_message_cannot_drive_the_terminal(model, tmp_path):
    (tmp_path / "shop.py").write_text(
        "from astromesh_adk import Agent\n"
        "def clear(): raise OSError('\\x1b[2J')\n"
        f"shop = Agent('shop', 'vllm/x', tools=[clear], model_config={{'endpoint': {model.url!r}}})"
    )
    output = command("run", f"{tmp_path}/shop.py:shop", "/call clear")
    assert "OSError" in output
    assert "\x1b" not in output


def test_a_command_that_we_lack_points_to_ours():
    assert "deploy --check" in command("check", "agents.py")
