"""Guardrails also hold for the tools that this process calls for a node or after an approval."""

import contextlib
import json

import pytest

from astromesh_adk import RunContext, tool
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
