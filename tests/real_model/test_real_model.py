"""A real model behind a real OpenAI-compatible server, locally and through the node."""

import sys
from pathlib import Path
from typing import TypedDict

import pytest

from astromesh_adk import Agent, LocalRuntime, OutputError
from tests.support.modes import collect
from tests.support.processes import service
from tests.support.server import reserved_port

pytestmark = pytest.mark.timeout(600)
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "What is the capital of France?"


@pytest.fixture(scope="module")
def geographer():
    port = reserved_port()
    command = [Path(sys.executable).with_name("transformers"), "serve", MODEL]
    with service([*command, "--host=127.0.0.1", f"--port={port}"], port, seconds=500) as url:
        config = {"endpoint": url, "temperature": 0, "max_tokens": 20}
        yield Agent("geographer", f"openai/{MODEL}", system_prompt="Be brief.", model_config=config)


async def test_locally(mode, geographer):
    result = await mode.run(geographer, QUESTION, runtime=LocalRuntime())
    assert "Paris" in result.answer
    assert min(result.tokens.values()) > 0
    assert result.cost is None
    stream = mode.stream(geographer, QUESTION, runtime=LocalRuntime())
    tokens = await collect(stream.text())
    assert len(tokens) > 1
    assert "".join(tokens) == stream.result.answer == result.answer


async def test_the_server_takes_tools_and_an_output_schema(ask, geographer):
    class Capital(TypedDict):
        city: str

    def population(city: str) -> int:
        return len(city)

    local = {"runtime": LocalRuntime()}
    with_tools = Agent(
        "a", geographer.model, tools=[population], model_config=geographer.model_config
    )
    assert (await ask(QUESTION, with_tools, **local)).tokens["output"] > 0
    try:
        result = await ask(QUESTION, geographer, output_type=Capital, **local)
    except OutputError as error:  # so small a model may well not keep to the schema
        result = error.result
    assert result.tokens["output"] > 0


async def test_a_reply_that_reaches_the_callers_limit_says_so(ask, geographer):
    config = geographer.model_config | {"max_tokens": 3}
    result = await ask(QUESTION, Agent("a", geographer.model, model_config=config))
    assert result.tokens["output"] == 3
    assert result.trace["spans"][1]["attributes"]["finish_reason"] == "length"


async def test_through_the_node(mode, ask, node, geographer):
    await mode.deploy(geographer)
    result = await ask(QUESTION, geographer)
    assert "Paris" in result.answer
    assert result.metadata["remote"] == node.url
