"""From a definition, or a file, to a live agent."""

import dataclasses
import json
import os

import attrs
import pytest
import yaml

from astromesh_adk import Agent, AgentNotFoundError, ConfigurationError, LocalRuntime, RemoteError
from tests.support.modes import collect
from tests.support.server import dead_url

PATTERN = ["spec.orchestration.pattern"]


@pytest.fixture
def define(node):
    name = f"agent_{os.urandom(4).hex()}"
    config = {"endpoint": node.model.url}
    return lambda **options: Agent(name, "openai/gpt-4o-mini", **{"model_config": config} | options)


def shape(result):
    return (
        {name: type(value) for name, value in attrs.asdict(result).items()},
        [list(step) for step in result.steps],
        list(result.metadata),
        list(result.by_model[0]),
        sorted(result.trace["spans"][0]),
    )


async def test_the_same_calls_give_the_same_shapes_locally_and_on_the_node(mode, define):
    agent = define(system_prompt="Be brief.", tools=[Agent("echo").as_tool("ask_echo")])
    query = '/call ask_echo {"query": "hi"}\n/say Done'
    local = await mode.run(agent, query, runtime=LocalRuntime())
    local_events = await collect(mode.stream(agent, query, runtime=LocalRuntime()))
    assert (await mode.deploy(agent)).status == "deployed"
    deployed = await mode.run(agent, query)
    events = await collect(mode.stream(agent, query))
    assert (local.answer, local.tokens) == (deployed.answer, deployed.tokens)
    assert shape(local) == shape(deployed)
    assert [event.type for event in local_events] == [event.type for event in events]
    assert local_events[0].step | {"id": ""} == events[0].step | {"id": ""}


@pytest.mark.parametrize(
    "prompt",
    ['Say {"a": {"b": 1}}', "{{ x }} {% if %} {# c #} {{{ {% endraw %}", "a\r\nb{\r{\n", "end\n\n"],
)
async def test_a_prompt_arrives_as_written(mode, node, define, prompt):
    await mode.deploy(agent := define(system_prompt=prompt))
    await mode.run(agent, "hi", context={"x": "changed"})
    assert node.model.requests[-1]["messages"][0]["content"] == prompt


async def test_templating_on_request(mode, define):
    await mode.deploy(agent := define(system_prompt="/say {{ x }}"), templated=True)
    assert (await mode.run(agent, "hi", context={"x": "filled"})).answer == "filled"


async def test_settings_reach_the_node(mode, node, define):
    @dataclasses.dataclass
    class Line:
        cents: int

    @dataclasses.dataclass
    class Invoice:
        lines: list[Line]

    agent = define(
        output_type=Invoice,
        tools=[{"type": "builtin", "name": "datetime_now"}],
        guardrails={"input": "pii_detection"},
        model_config={"endpoint": node.model.url, "temperature": 0.25},
    )
    await mode.deploy(agent)
    result = await mode.run(agent, 'a@example.com\n/say {"lines": [{"cents": 5}]}')
    assert result.output == Invoice([Line(5)])
    request = node.model.requests[-1]
    assert (request["temperature"], request["tools"][0]["function"]["name"]) == (
        0.25,
        "datetime_now",
    )
    assert "a@example.com" not in json.dumps(request)
    assert (await mode.run(Agent(agent.name), '/say {"lines": [{}]}')).metadata["data"] is None


async def test_the_fallback_serves_on_the_node(mode, node, define):
    config = {"endpoint": dead_url(), "fallback": {"endpoint": node.model.url}}
    await mode.deploy(agent := define(fallback_model="vllm/spare", model_config=config))
    assert (await mode.run(agent, "hi")).model == "spare"


async def test_a_failed_redeploy_leaves_the_earlier_version_serving(mode, define):
    await mode.deploy(define(system_prompt="/say one"))
    await mode.deploy(agent := define(system_prompt="/say two"))
    client = mode.client()
    stored = await client.agents.get(agent.name)
    with pytest.raises(RemoteError, match="no-such-pattern"):
        await mode.deploy(
            define(system_prompt="/say three", pattern="no-such-pattern"), unchecked=PATTERN
        )
    assert (await mode.run(agent, "hi")).answer == "two"
    assert await client.agents.get(agent.name) == stored
    assert [a.status for a in await client.agents.list() if a.name == agent.name] == ["deployed"]


async def test_a_failed_first_deploy_leaves_nothing(mode, define):
    with pytest.raises(RemoteError):
        await mode.deploy(agent := define(pattern="no-such-pattern"), unchecked=PATTERN)
    with pytest.raises(AgentNotFoundError):
        await mode.client().agents.get(agent.name)


async def test_an_error_from_the_build_holds_no_secret_of_the_manifest(mode, define):
    manifest = define().to_manifest()
    manifest["spec"]["model"]["primary"]["api_key"] = "sk-secret"
    manifest["spec"]["orchestration"]["pattern"] = "sk-secret"  # which the node's error quotes
    with pytest.raises(RemoteError, match=r"pattern '\*\*\*'") as caught:
        await mode.client().agents.apply(manifest, unchecked=PATTERN)
    assert "sk-secret" not in repr(caught.value.detail)


async def test_a_chain_that_would_not_run_is_refused(mode, define):
    await mode.deploy(agent := define())
    manifest = agent.to_manifest()
    manifest["spec"]["chain"] = {"on_complete": [{"agent": "echo"}]}
    with pytest.raises(ConfigurationError, match="restart"):
        await mode.client().agents.apply(manifest)
    assert (await mode.run(agent, "hi")).answer == "You said: hi"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_a_file_as_people_save_it(mode, define, tmp_path, encoding):
    agent = define(system_prompt="/say ¡Olé, señor!")
    text = "# Versión 2\n" + yaml.safe_dump(agent.to_manifest(), allow_unicode=True) + "---\n"
    (path := tmp_path / "a.agent.yaml").write_text(text, encoding=encoding, newline="\r\n")
    await mode.client().agents.apply(path)
    assert (await mode.run(agent, "hi")).answer == "¡Olé, señor!"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"kind: Agent\nspec:\n\tapi_key: sk-secret\n", r"a\.yaml, line 3"),
        (b"kind: Agent\nspec: {api_key: sk-secret: 1}\n", r"a\.yaml, line 2"),
        ("kind: Agent\n# señal\n".encode("cp1252"), r"a\.yaml, line 2: not UTF-8"),
        (
            b"spec:\n  guardrails: {}\n  guardrails: {}\n",
            r"a\.yaml, line 3: guardrails is given twice",
        ),
        (b"a: !!bool sk-secret\n", "does not fit its !!tag"),
        (b"a: !!int sk-secret\n", "does not fit its !!tag"),
        (b"a: 1\npassword: !sk-secret\n", r"line 2: a value starts with \* or !"),
        (b"a:\n\tb: 1\n", "line 2: YAML allows no tab"),
        (b"a:\n  on: {type: string}\n", "line 2: on means true or false"),
        (b"a: 1\n---\nb: 2\n", "2 manifests"),
        (b"", r"a\.yaml must be a mapping"),
        (b"kind: Workflow\n", "kind 'Workflow'"),
        (b"metadata: {name: x}\n", "needs metadata.name and spec"),
        (b"metadata: {name: a/b}\nspec: {}\n", "cannot be empty"),
        (None, r"a\.yaml: No such file"),
    ],
)
async def test_a_broken_file_is_refused_with_its_place(mode, serve, tmp_path, content, message):
    server = serve()
    if content is not None:
        (tmp_path / "a.yaml").write_bytes(content)
    with pytest.raises(ConfigurationError, match=message) as caught:
        await mode.client().agents.apply(tmp_path / "a.yaml")
    assert "sk-secret" not in str(caught.value)
    assert server.requests == []


async def test_the_node_keeps_to_the_models_timeout(mode, node, define):
    config = {"endpoint": node.model.url, "timeout": 0.1}
    await mode.deploy(agent := define(model_config=config))
    with pytest.raises(RemoteError, match=r"(?i)timeout|timed out"):
        await mode.run(agent, "/sleep 2")
