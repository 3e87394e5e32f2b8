"""What a node would ignore, misread or fail on is refused before anything is sent."""

import contextlib
import json
import os
import re
import sys

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from astromesh_adk import Agent, AgentNotFoundError, ConfigurationError, NodeClient, RemoteError
from astromesh_adk._manifests.check import check_manifest
from astromesh_node_api.api.agents import create_agent
from tests.deploy.test_pinned_node import A2A, MCP, manifest, manifests_with_every_block
from tests.support.nodes import AGENTS, SAY, start_node, workflow
from tests.support.server import Server

MODEL = {"model": {"primary": {"provider": "openai_compat"}}}
HTTP = "type: integration, name: http, connection: erp"
API = "type: api, name: shop, connection: c, auth: {scheme: bearer}"
FIND = "name: find, description: Finds, request: {method: GET, path: '/{number}'}"
# Each part of a spec, in YAML, with what its error has to say. "…" stands for any text.
MISTAKES = {
    "guardrails: {output: [{type: pii_detection, action: Block}]}": "output[0].action…'block'?",
    "guardrails: {output: [{type: PII_Detection}]}": "output[0].type…'pii_detection'?",
    "guardrails: {Output: [{type: pii_detection}]}": "spec.guardrails.Output…'output'?",
    "guardrail: {output: [{type: pii_detection}]}": "spec.guardrail is not…'guardrails'?",
    "guardrails: {output: [pii_detection]}": "output[0] must be…{type: pii_detection}",
    "guardrails:\noutput: [{type: pii_detection}]": "spec.output…belongs under spec.guardrails",
    "guardrails: {output: [{type: content_filter}]}": "output[0] does nothing without",
    "guardrails: {output: [{type: content_filter, blocked_keywords: x}]}": "'forbidden_keywords'?",
    "guardrails: {output: [{type: content_filter, forbidden_keywords: [no]}]}": "[0] must be text",
    "guardrails: {output: [{type: content_filter, blocked_patterns: ['*a']}]}": "not a regular",
    "guardrails: {output: [{type: content_filter, blocked_patterns: 'a|'}]}": "matches empty",
    "guardrails: {input: [{type: topic_filter, allowed_topics: [x]}]}": "allowed_topics…classifier",
    "guardrails: {input: [{type: max_length, max_char: 5}]}": "max_char is…'max_chars'?",
    "guardrails: {input: [{type: max_length, max_chars: '5'}]}": "max_chars must be a whole",
    "guardrails: {input: [{type: cost_limit, max_tokens: 5}]}": "'max_tokens_per_turn'?",
    "guardrails: {input: [{type: cost_limit, max_tokens_per_turn: 5}],"
    " output: [{type: cost_limit, max_tokens_per_turn: 9, count: total}]}": "only one would apply",
    f"tools: [{{{HTTP}, actions: [post], Confirm: [post]}}]": "spec.tools[0].Confirm…'confirm'?",
    f"tools: [{{{HTTP}, actions: [get], confirm: [post]}}]": "confirm[0]…not in actions",
    f"tools: [{{{HTTP}, actions: [post], confirm: true}}]": "confirm must be a list",
    f"tools: [{{{HTTP}}}]": "spec.tools[0].actions is missing",
    f"tools: [{{{HTTP}, actions: [POST]}}]": "actions[0]…'post'?",
    f"tools: [{{{HTTP}, actions: [post], confirm: [post]}}, {{{HTTP}, actions: [post]}}]": (
        "spec.tools[1] gives the agent a second tool 'http_post'"
    ),
    "tools: [{type: integration, name: gmial}]": "'gmail'?",
    "tools: [{type: builtin, name: send_email, confirm: [send]}]": "confirm…Only an integration",
    "tools: [{name: datetime_now}]": "spec.tools[0].type is missing",
    "tools: [{type: built-in, name: datetime_now}]": "type…'builtin'?",
    "tools: [{type: builtin, name: date_time_now}]": "name…'datetime_now'?",
    "tools: [{type: builtin, name: read_file, config: {allowed_path: [a]}}]": "'allowed_paths'?",
    "tools: [{type: builtin, name: wikipedia, rate_limit: {calls: 1}}]": "'max_calls'?",
    "tools: [{type: client, name: two words}]": "name must be 1 to 64",
    "tools: [{type: client, name: a, parameters: {n: integer}}]": "parameters.n must be a JSON",
    f"tools: [{{{API}, operations: [{{{FIND}, writes: false}}]}}]": "{number}, which is not a",
    f"tools: [{{{API}, operations: [{{{FIND}, writes: true}}]}}]": "mode: propose",
    f"tools: [{{{API}, operations: [{{{FIND}, writes: false, parameters: {{type: object}}}}]}}]": (
        "parameters cannot be a whole JSON Schema"
    ),
    "tools:": "spec.tools is empty",
    "permissions: {denied_actions: [htp_post]}\n"
    f"tools: [{{{HTTP}, actions: [post]}}]": "denied_actions[0] matches no tool…'http_post'?",
    "prefetch: [{name: a, tool: http_get}]": "prefetch[0].tool is not a tool",
    "promts: {system: Hi}": "spec.promts…'prompts'?",
    "system: Hi": "belongs under spec.prompts",
    "prompts: {system: 'Hi {{ name'}": "spec.prompts.system is not valid Jinja",
    "prompts: {system: '{{ name | uper }}'}": "filter 'uper'…'upper'?",
    "prompts: {system: '{{ name is defind }}'}": "test 'defind'…'defined'?",
    "prompts: {system: '{{{ name }}'}": "is not valid Jinja",
    """prompts: {system: '{% include "a" %}'}""": "refers to another template",
    f"prompts: {{system: '{{{{ {'9' * 5000} }}}}'}}": "a number that is too long",
    "prefetch: [{name: a, tool: b, when: '{{ c }}'}]": "prefetch[0].when is not valid Jinja",
    "chain: {on_complete: [{agent: b}, {agent: b}]}": "[1].agent is in this chain already",
    "output_schema: {ok: {type: string, enum: [yes, no]}}": "ok.enum[0] must be text",
    "memory: {conversational: {backend: in_memory}}": "backend…remember nothing",
    "memory: {conversational: {backend: postgres}}": "backend…remember nothing",
    "memory: {conversational: {backend: redis}}": "conversational.connection is missing",
    "memory: {conversational: {backend: redis, connection: {url: '${URL}'}}}": "no variables",
    "memory: {backend: redis}": "belongs under spec.memory.conversational",
    "orchestration: {pattern: swarmy}": "pattern…'swarm'?",
    "orchestration: {pattern: swarm}": "needs an agent as a tool",
    "orchestration: {stages: [a, b]}": "stages is ignored without pattern: pipeline",
    "orchestration: {max_iterations: '5'}": "max_iterations must be a whole",
    "orchestration: {role_map: {planner: big}}": "role_map.planner cannot be 'big'",
    "output_schema: {score: {type: int}}": "output_schema.score.type…'integer'?",
    "output_schema: {type: array}": "output_schema must be of type: object",
    "output_schema: {properties: {a: {type: string}}}": "output_schema.type is missing",
    "chain: {on_complete: [{agent: b, when: score > 7}]}": "when must be a template",
    "chain: {on_complete: [{agent: b, default: true}, {agent: c, default: true}]}": "[1].default",
    "chain: {on_complete: [{agent: b, retry: {attempts: 3}}]}": "'max_attempts'?",
    "skills: [{id: a, name: a}]": "skills[0].description is missing",
    "model:": "spec.model is empty",
    "model: {primary: {model: x}}": "primary.provider is missing",
    "model: {primary: {provider: anthropic}}": "provider…Use openai_compat",
    "model: {primary: {provider: litellm, endpoint: 'http://a'}}": "primary.endpoint is not a key",
    "model: {primary: {provider: openai, endpoint: ''}}": "endpoint must be a URL",
    "model: {primary: {provider: openai, top_p: 1}}": "top_p…belongs under parameters",
    "model: {primary: {provider: openai, api_key: '${KEY}'}}": "use api_key_env",
    "model: {primary: {provider: openai, api_key_env: sk-secret}}": "api_key_env must be the name",
    "model: {primary: {provider: openai, api_key:sk-secret}}": "primary.api_key:... is not a key",
    "model: {primary: {provider: openai}, default: {candidates: [{}]}}": "primary is ignored",
    "model: {default: {candidates: [{}]}, roles: {planer: {candidates: [{}]}}}": "'planner'?",
}


@pytest.fixture(scope="module")
def unused():
    """A server that no refused manifest may reach."""
    with Server(lambda peer: peer.respond(500)) as server:
        yield server.url
        assert server.requests == []


@pytest.fixture
def name():
    return f"checked_{os.urandom(4).hex()}"


@pytest.fixture
def working(node):
    def working(name, *sub_agents, **spec):
        tools = [Agent(sub_agent).as_tool() for sub_agent in sub_agents]
        config = {"endpoint": node.model.url}
        content = Agent(name, "vllm/x", model_config=config, tools=tools).to_manifest()
        return content | {"spec": content["spec"] | spec}

    return working


@pytest.mark.parametrize(("part", "message"), MISTAKES.items(), ids=range(len(MISTAKES)))
def test_a_mistake_is_refused_with_its_path(unused, tmp_path, part, message):
    content = manifest(MODEL | yaml.safe_load(part))
    (file := tmp_path / "a.yaml").write_text(yaml.safe_dump(content))
    pattern = ".*".join(map(re.escape, message.split("…")))
    for source in (content, file):
        with pytest.raises(ConfigurationError, match=pattern) as caught:
            NodeClient(unused).agents.apply(source)
        assert "sk-secret" not in str(caught.value)
    assert "a.yaml" in str(caught.value)


async def test_every_way_of_sending_checks_first(mode, unused):
    client = mode.client(unused)
    tool = yaml.safe_load(f"{{{HTTP}, actions: [post], Confirm: [post]}}")
    content = manifest(MODEL | {"tools": [tool]})
    (defined := Agent("a", "openai/x", tools=[tool])).bind(unused)
    for send in (
        lambda: client.agents.apply(content),
        lambda: client.agents.create(content),
        lambda: client.agents.update("a", content),
        lambda: client.workflows.register(
            workflow("w", SAY), agents=[manifest(MODEL, "b"), content]
        ),
        lambda: mode.deploy(defined),
    ):
        with pytest.raises(ConfigurationError, match=r"spec\.tools\[0\]\.Confirm"):
            await send()
    with pytest.raises(ConfigurationError, match="kind: Workflow"):
        await client.workflows.register(manifest(MODEL), agents=[manifest(MODEL)])


def test_all_problems_are_listed_at_once(unused):
    content = manifest({"promts": {}}) | {"guardrails": {}, "x-anchors": {}}
    content["metadata"]["namespace"] = 1.0
    with pytest.raises(ConfigurationError) as caught:
        NodeClient(unused).agents.apply(content)
    paths = [line.split()[0] for line in str(caught.value).splitlines()[1:-1]]
    assert paths == ["metadata.namespace", "spec.promts", "guardrails", "spec.model"]


async def test_unchecked_sends_the_named_paths_and_no_others(mode, working, name):
    client = mode.client()
    tools = [{"type": "future"}, {"type": "builtin", "name": "datetime_now", "cache": True}]
    content = working(name, tools=tools, budget={"dollars": 1})
    with pytest.raises(ConfigurationError, match=r"written:\n  spec\.tools\[1\]\.cache .*\n  If"):
        await client.agents.apply(content, unchecked=["spec.budget", "spec.tools[0]", "spec.tool"])
    await client.agents.apply(content, unchecked=["spec.budget", "spec.tools"])
    assert (await client.agents.get(name))["spec"]["budget"] == {"dollars": 1}


async def test_a_cycle_is_refused_counting_the_agents_on_the_node(mode, working, name):
    client = mode.client()
    first, second, third = (f"{name}-{number}" for number in (1, 2, 3))
    await client.agents.apply(working(first))
    await client.agents.apply(working(second, first))
    await client.agents.create(working(third, second))  # a draft counts too
    cycle = working(first, third)
    for send in (
        lambda: client.agents.apply(cycle, unchecked=["spec"]),
        lambda: client.agents.create(cycle),
        lambda: client.agents.update(first, cycle),
        lambda: client.workflows.register(workflow(name, SAY), agents=[cycle]),
    ):
        with pytest.raises(ConfigurationError, match=f"cycle.*{third} -> {second}"):
            await send()
    assert "tools" not in (await client.agents.get(first))["spec"]
    with pytest.raises(ConfigurationError, match=f"{name} -> {name}"):
        await client.agents.create(working(name, name))


async def test_a_set_may_turn_a_reference_around(mode, working, name):
    client = mode.client()
    first, second = f"{name}-1", f"{name}-2"
    for lead, helper in ((first, second), (second, first)):
        agents = [working(lead, helper), working(helper)]
        registered = await client.workflows.register(workflow(name, SAY), agents=agents)
        assert registered.agents == [helper, lead]


async def test_a_missing_agent_is_refused_where_it_would_do_harm(mode, working, name):
    client = mode.client()
    with pytest.raises(ConfigurationError, match=r"tools\[0\]\.agent is 'ecko'.* 'echo'\?"):
        await client.agents.apply(working(name, "ecko"))
    await client.agents.create(working(name, "ecko"))  # a draft can wait for it
    with pytest.raises(ConfigurationError, match=r"on_complete\[0\]\.agent is 'ecko'"):
        await client.agents.create(working(name, chain={"on_complete": [{"agent": "ecko"}]}))


@pytest.mark.parametrize(
    ("name", "chain", "message"),
    [
        ("echo", {"on_complete": [{"agent": "chained"}]}, "chains.*chained -> echo"),
        ("outer", {"on_complete": [{"agent": "chained"}]}, "own chain cannot read its output"),
        ("deep", {"on_complete": [{"agent": "chained"}], "max_depth": 1}, "2 links deep"),
    ],
)
def test_a_chain_that_would_fail_or_stop_the_node_is_refused(working, name, chain, message):
    with pytest.raises(ConfigurationError, match=message):
        NodeClient().agents.create(working(name, chain=chain))


def test_a_chain_that_would_make_anothers_too_deep_is_refused(working, name):
    client, chain = NodeClient(), {"on_complete": [{"agent": name}], "max_depth": 1}
    client.agents.create(working(name))
    client.agents.create(working(head := f"{name}_head", chain=chain))
    with pytest.raises(ConfigurationError, match=f"{head}' would be 2 links deep"):
        client.agents.create(working(name, chain={"on_complete": [{"agent": "echo"}]}))
    client.agents.delete(head)


def test_two_ways_to_one_chain_are_refused(unused):
    def chained(name, *agents):
        links = [{"agent": agent, "input": "{{ trigger.query }}"} for agent in agents]
        return manifest(MODEL | {"chain": {"on_complete": links}}, name)

    agents = [chained("a", "b", "c"), chained("b", "c"), chained("c", "d")]
    with pytest.raises(ConfigurationError, match="'a' would lead to the chain of 'c' twice"):
        NodeClient(unused).workflows.register(workflow("w", SAY), agents=agents)


@pytest.mark.slow
def test_only_a_chain_that_the_node_has_loaded_goes_live(working, name):
    content = working(name, chain={"on_complete": [{"agent": "echo"}]})
    with start_node({"echo": {}, "chained": AGENTS["chained"]}) as own:
        client = NodeClient(own.url)
        assert client.agents.apply(client.agents.get("chained")).status == "deployed"
        client.agents.create(content)
        with pytest.raises(ConfigurationError, match="restart"):
            client.agents.apply(content)
        # The node refuses this name and lists it all the same, which must not stop a delete.
        with pytest.raises(RemoteError):
            client.send(create_agent.build(body=manifest(MODEL, "a/b")))
        assert client.agents.delete(name).status == "removed"


def test_what_the_node_runs_as_meant_is_not_refused(working, name):
    empty = "chain guardrails knowledge output_schema permissions prefetch prompts skills"
    content = working(name, **dict.fromkeys(empty.split()))
    content["metadata"]["version"] = 1.0
    NodeClient().agents.apply(content)
    assert Agent(name).run_sync("hi").answer == "You said: hi"


def test_a_deleted_sub_agent_fails_only_the_runs_that_ask_it(working, name):
    client, lead = NodeClient(), Agent(f"{name}_lead")
    client.agents.apply(working(name))
    client.agents.apply(working(lead.name, name))
    client.agents.delete(name)
    assert lead.run_sync("/say Fine").answer == "Fine"
    with pytest.raises(RemoteError, match=name):
        lead.run_sync(f'/call {name} {{"query": "hi"}}')


async def test_an_agent_that_a_chain_names_is_not_deleted(mode, working, name):
    client, head = mode.client(), f"{name}_head"
    await client.agents.create(working(name))
    await client.agents.create(working(head, chain={"on_complete": [{"agent": name}]}))
    with pytest.raises(ConfigurationError, match=f"in the chain of '{head}'"):
        await client.agents.delete(name)
    await client.agents.delete(head)
    assert (await client.agents.delete(name)).status == "removed"
    with pytest.raises(AgentNotFoundError):
        await client.agents.delete(name)


@pytest.mark.parametrize("head", ["my-agent", "my agent", "2nd", "items"])
def test_a_chain_is_refused_if_jinja_cannot_read_its_agents_name(head):
    link = {"agent": "other-agent"}
    with pytest.raises(ConfigurationError, match=f"could not read the output of '{head}'"):
        check_manifest(manifest(MODEL | {"chain": {"on_complete": [link]}}, head))
    check_manifest(manifest(MODEL | {"chain": {"on_complete": [link]}}, "my_agent"))
    link["input"] = "{{ trigger.query }}"
    check_manifest(manifest(MODEL | {"chain": {"on_complete": [link]}}, head))


def test_without_jinja_no_template_goes_unchecked(monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    Agent("a", "openai/x", system_prompt="{{ {% {# \r\n").to_manifest()
    Agent("a", "openai/x", system_prompt="{{ user.name }} {{x}}").to_manifest(templated=True)
    for prompt in ("{% if x %}Hi{% endif %}", "{{ name }", "{{{ name }}", "{{ not }}"):
        defined = Agent("a", "openai/x", system_prompt=prompt)
        with pytest.raises(ConfigurationError, match=r"spec\.prompts\.system .* 'cli' extra"):
            defined.to_manifest(templated=True)
        defined.to_manifest(templated=True, unchecked=["spec.prompts.system"])


def test_a_name_may_hold_a_joiner_as_persian_words_do():
    name = "\u0645\u06cc\u200c\u0631\u0648\u0645"
    assert check_manifest(manifest(MODEL, name)).name == name


def nested_aliases(form):
    levels = [f"a{n}: &a{n} " + form.format(", ".join([f"*a{n - 1}"] * 9)) for n in range(1, 12)]
    return "\n".join(["a0: &a0 {k: v}", *levels])


@pytest.mark.parametrize(
    "text",
    [
        nested_aliases("[{}]"),
        nested_aliases("{{<<: [{}]}}"),
        f"a: &a {'x' * 100_000}\nb: [{', '.join(['*a'] * 1000)}]",
        "a: &a [*a]",
        "a: " + "[" * 100 + "]" * 100,
        "a: b\n" + "#" * 5_000_000,
    ],
    ids=["aliases", "merges", "long text", "circular", "deep", "large"],
)
def test_a_file_past_a_limit_is_refused(unused, tmp_path, text):
    (file := tmp_path / "a.yaml").write_text(text)
    with pytest.raises(ConfigurationError, match=r"a\.yaml is over the limit .* 4 MiB"):
        NodeClient(unused).agents.apply(file)


def test_a_mapping_with_aliases_in_it_is_held_to_the_same_limit(unused):
    with pytest.raises(ConfigurationError, match="over the limit"):
        NodeClient(unused).agents.apply(yaml.safe_load(nested_aliases("[{}]")))


def test_anchors_and_merge_keys_work(node, tmp_path, name):
    (file := tmp_path / "a.yaml").write_text(f"""
x-server: &server {{provider: OpenAI_Compat, endpoint: "{node.model.url}", api_key: k, model: a}}
metadata: {{name: {name}}}
spec:
  model:
    primary: {{<<: *server, model: b}}
    fallback: *server
""")
    NodeClient().agents.apply(file)
    assert Agent(name).run_sync("hi").model == "b"


EXAMPLES = [
    json.dumps(example)
    for example in [
        *manifests_with_every_block("http://model.example.com").values(),
        manifest(MODEL | {"tools": [MCP, A2A]}),
    ]
]


@settings(max_examples=200)
@given(st.data(), st.sampled_from([None, True, 0, 1.5, "", "x", [], [[]], [{}], {}, {"x": None}]))
def test_any_wrong_value_anywhere_gives_our_own_error(data, wrong):
    content = json.loads(data.draw(st.sampled_from(EXAMPLES)))
    owner, key = content, "spec"
    while isinstance(owner[key], dict | list) and owner[key] and data.draw(st.integers(0, 5)):
        owner = owner[key]
        key = data.draw(
            st.sampled_from(list(owner if isinstance(owner, dict) else range(len(owner))))
        )
    owner[key] = wrong
    with contextlib.suppress(ConfigurationError):
        assert check_manifest(content).content == content
