"""OpenAI's Agents SDK, on chat completions and with its tracing off."""

import agents
import openai

from benchmarks.contenders import shared

agents.set_tracing_disabled(True)


def local_agent(url, name):
    client = openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="none")
    model = agents.OpenAIChatCompletionsModel(name, client)
    return agents.Agent(
        "a", instructions="Be brief.", model=model, tools=[agents.function_tool(shared.add)]
    )


def local(url, name):
    agent = local_agent(url, name)

    async def work():
        assert (await agents.Runner.run(agent, "hi")).final_output == "3"

    return work


def local_deltas(url, name):
    agent = local_agent(url, name)

    async def work():
        count = 0
        async for event in agents.Runner.run_streamed(agent, "hi").stream_events():
            if event.type == "raw_response_event":
                count += event.data.type == "response.output_text.delta"
        return count

    return work
