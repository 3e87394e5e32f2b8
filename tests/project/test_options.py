"""How the calls and definitions take their options."""

import pytest

from astromesh_adk import Agent, AgentTeam, Callbacks, ConfigurationError, LocalRuntime, agent, tool


@pytest.mark.parametrize("in_a_team", [False, True])
async def test_run_takes_callbacks_and_runtime_by_position(serve, in_a_team):
    steps, server = [], serve()

    class Audit(Callbacks):
        def on_step(self, step):
            steps.append(step)

    asked = agent("a")(lambda ctx: f"{ctx.session_id} {ctx.context['n']}")
    asked = AgentTeam("t", "pipeline", [asked]) if in_a_team else asked
    result = await asked.run("hi", "session", {"n": 1}, Audit(), LocalRuntime())
    assert (result.answer, steps[0]["result"], server.connections) == ("session 1", "session 1", 0)


def test_a_stream_suggests_its_own_options(mode):
    with pytest.raises(ConfigurationError, match="Did you mean 'tool_results'"):
        mode.stream(Agent("a"), "hi", tool_result=True)


def test_an_agent_or_a_tool_gets_no_advice_about_flows():
    with pytest.raises(ConfigurationError, match="Did you mean 'timeout'"):
        tool(lambda: None, name="it", timeout_s=5)
    with pytest.raises(ConfigurationError, match="no option max_retries") as caught:
        Agent("a", max_retries=3)
    assert "PenguiFlow" not in str(caught.value)
