"""Guardrails beside Python tools, approvals, sub-agents, callbacks and fakes."""

import contextlib
import json

import pytest

from astromesh_adk import Agent, Callbacks, ModelError, RunContext, ToolError, tool
from astromesh_adk.testing import fake_agents
from tests.support.hosting import Host
from tests.support.modes import collect

NO_PERSONAL_DATA = {"output": "pii_detection"}


def contact() -> str:
    return "Write to ada@example.com"


@pytest.fixture(params=[False, True], ids=["local", "node"])
def host(request, node):
    with contextlib.ExitStack() as stack:
        yield Host(node, request.param, stack)


async def test_a_python_tools_result_is_filtered_on_a_stream(mode, host):
    guarded = host.agent(contact, guardrails=NO_PERSONAL_DATA)
    events = await collect(mode.stream(guarded, host.call("contact"), tool_results=True))
    [output] = [event.step["output"] for event in events if event.type == "tool_result"]
    assert output == "Write to [REDACTED_EMAIL]"
    assert "@" not in json.dumps([events[-1].result.answer, events[-1].result.steps])


async def test_an_approved_tools_result_is_filtered(mode, host):
    guarded = host.agent(tool(contact, requires_approval=True), guardrails=NO_PERSONAL_DATA)
    result = await mode.confirm(guarded, await mode.run(guarded, host.propose("contact")))
    assert result.steps[0]["observation"] == "Write to [REDACTED_EMAIL]"
    assert "@" not in json.dumps([result.answer, result.steps])


@pytest.mark.parametrize("requires_approval", [False, True])
def test_a_tool_sees_the_query_after_the_input_rules(host, requires_approval):
    seen = []

    @tool(requires_approval=requires_approval)
    def note(ctx: RunContext) -> str:
        seen.append(ctx.query)
        return "noted"

    guarded = host.agent(note, guardrails={"input": "pii_detection"})
    call = (host.propose if requires_approval else host.call)("note")
    result = guarded.run_sync(f"{call}I am ada@example.com")
    if requires_approval:
        guarded.confirm_sync(result)
    assert seen == [f"{call}I am [REDACTED_EMAIL]"]


@pytest.mark.parametrize("action", ["redact", "block"])
@pytest.mark.parametrize("source", ["failing tool", "sub-agent", "unfinished sub-agent"])
async def test_no_event_or_error_holds_what_a_rule_objects_to(mode, host, source, action):
    def refuse() -> str:
        raise ToolError(contact())

    script = f"/think {contact()}\n{host.call('contact')}" + "/loop" * ("unfinished" in source)
    helper = host.agent(contact, system_prompt=script, max_iterations=2)
    rules = {"output": {"type": "pii_detection", "action": action}}
    guarded = host.agent(refuse, helper.as_tool(), guardrails=rules)
    query = host.call("refuse") if source == "failing tool" else host.ask(helper, "hi")
    seen = []
    try:
        async for event in mode.stream(guarded, query, tool_results=True):
            seen += [event.content, event.step, event.result and event.result.steps]
    except ModelError as error:
        seen += [str(error), error.detail, error.result.steps]
    assert seen
    assert "@" not in json.dumps(seen)


async def test_callbacks_get_an_agents_own_steps_and_replies_filtered(mode, host):
    seen = []

    class Recording(Callbacks):
        def on_step(self, step):
            seen.append(step)

        def on_model_call(self, model, messages, response):
            seen.append(response["content"])

    guarded = host.agent(contact, guardrails=NO_PERSONAL_DATA, callbacks=Recording())
    await mode.run(guarded, f"/think {contact()}\n{host.call('contact')}")
    assert "[REDACTED_EMAIL]" in json.dumps(seen)
    assert "@" not in json.dumps(seen)


async def test_a_fake_is_held_to_the_rules(mode):
    short = {"type": "max_length", "max_chars": 5, "action": "block"}
    guarded = Agent("guarded", guardrails=NO_PERSONAL_DATA | {"input": short})
    with fake_agents({"guarded": contact()}):
        events = await collect(mode.stream(guarded, "hi"))
        blocked = await mode.run(guarded, "too long")
    assert "".join(event.content for event in events) == "Write to [REDACTED_EMAIL]"
    assert events[-1].result.answer == "Write to [REDACTED_EMAIL]"
    assert blocked.guardrail["rule"] == "max_length"
