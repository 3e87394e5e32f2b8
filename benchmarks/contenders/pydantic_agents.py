"""pydantic-ai, on chat completions."""

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from benchmarks.contenders import shared


def local_agent(url, name):
    model = OpenAIChatModel(name, provider=OpenAIProvider(base_url=f"{url}/v1", api_key="none"))
    return Agent(model, instructions="Be brief.", tools=[shared.add])


def local(url, name):
    agent = local_agent(url, name)

    async def work():
        assert (await agent.run("hi")).output == "3"

    return work


def local_deltas(url, name):
    agent = local_agent(url, name)

    async def work():
        count = 0
        async with agent.run_stream("hi") as stream:
            async for _ in stream.stream_text(delta=True, debounce_by=None):
                count += 1
        return count

    return work
