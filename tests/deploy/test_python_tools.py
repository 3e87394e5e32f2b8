"""How a deploy describes Python tools to the node."""

import dataclasses
import json
import os
import subprocess
from typing import Literal

import jsonschema
import pytest

from astromesh_adk import Agent, ConfigurationError, RunContext, connect, serve_tools, tool
from scripts.node_env import node_python
from tests.support.nodes import CURRENT

PUBLIC = "https://shop.example.com/tools"
# Has the node's executor make each call, on a transport that only prints the request.
NODE_EXECUTOR = """
import asyncio, json, sys, httpx
from unittest.mock import AsyncMock
from astromesh.integrations import executor
from astromesh.integrations.api import manifiesto_de_api
from astromesh.integrations.credentials import ResolvedConnection

def answer(request):
    key, body = request.headers["X-Api-Key"], request.content.decode()
    print(json.dumps([request.method, str(request.url), key, body]))
    return httpx.Response(200, json={})

executor.cliente_seguro = lambda **_: httpx.AsyncClient(transport=httpx.MockTransport(answer))
executor.pin_a_ip_publica = AsyncMock(return_value=None)
entry, url, calls = json.load(sys.stdin)
api, name = manifiesto_de_api(entry)
connection = ResolvedConnection(name, {"credential": "signed"}, url)
for operation, arguments in calls:
    call = (api, api.action(operation), arguments, connection)
    result = asyncio.run(executor.HttpActionExecutor().execute(*call, permitir_internos=False))
    assert result.success
"""


@dataclasses.dataclass
class Address:
    street: str
    within: "Address | None" = None


@tool(name="Find-Order")
def find_order(number: int, ctx: RunContext, kind: Literal["web", "shop"] = "web") -> str:
    """Finds an order, such as {{ 7 }}.

    Args:
        number: Its number.
    """
    return f"order {number}"


def ship(to: Address, type: str | None = None) -> str:
    return to.street


def ping() -> str:
    return "pong"


@pytest.fixture
def define(node):
    name, config = f"tools-{os.urandom(4).hex()}", {"endpoint": node.model.url}
    return lambda *tools, **more: Agent(name, "vllm/x", model_config=config, tools=tools, **more)


def functions_shown(node):
    return {each["function"]["name"]: each["function"] for each in node.model.requests[-1]["tools"]}


async def test_for_a_public_address_the_model_sees_each_real_schema(mode, node, define):
    connect(node.url, tools_url=PUBLIC)
    await mode.deploy(shop := define(find_order, ship, ping, system_prompt="Be brief."))
    await mode.run(Agent(shop.name), "/say Hello")
    shown = functions_shown(node)
    assert list(shown) == ["app_find_order", "app_ship", "app_ping"]
    assert shown["app_find_order"]["description"] == "Finds an order, such as {{ 7 }}."
    parameters = shown["app_find_order"]["parameters"]
    assert parameters["properties"] == find_order.parameters_schema["properties"]
    assert parameters["required"] == ["number"]
    assert node.model.requests[-1]["messages"][0]["content"] == "Be brief."
    accepts = jsonschema.Draft202012Validator(shown["app_ship"]["parameters"]).is_valid
    assert accepts({"to": {"street": "A", "within": {"street": "B"}}})
    assert not accepts({})
    assert not accepts({"to": {}})
    assert not accepts({"to": {"street": "A", "within": {"street": 5}}})


def test_the_node_refuses_to_make_a_public_call_on_loopback(node, define):
    connect(node.url, tools_url=PUBLIC)
    (shop := define(ping)).deploy_sync()
    [entry] = shop.to_manifest()["spec"]["tools"]
    connections = {entry["connection"]: {"base_url": node.model.url, "credential": "signed"}}
    result = Agent(shop.name).run_sync("/call app_ping {}", connections=connections)
    assert "Blocked" in json.loads(result.steps[0]["observation"])["error"]


def test_the_nodes_executor_posts_the_arguments_as_they_were_given():
    connect("https://node.example.com", tools_url=PUBLIC)
    [entry] = Agent("a", "openai/x", tools=[find_order, ship, ping]).to_manifest()["spec"]["tools"]
    to = {"street": "{type} Street", "within": None}
    calls = [("find_order", {"number": 7, "kind": "shop"}), ("ship", {"to": to}), ("ping", {})]
    command, given = [node_python(CURRENT), "-c", NODE_EXECUTOR], json.dumps([entry, PUBLIC, calls])
    done = subprocess.run(command, input=given, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    sent = list(map(json.loads, done.stdout.splitlines()))
    paths = ("Find-Order", "ship", "ping")
    assert [each[:3] for each in sent] == [["POST", f"{PUBLIC}/{path}", "signed"] for path in paths]
    bodies = [json.loads(each[3]) for each in sent]
    assert bodies == [{"number": 7, "kind": "shop"}, {"to": to, "type": None}, {}]


@pytest.mark.parametrize("templated", [False, True])
async def test_for_a_private_address_the_prompt_has_the_signatures(mode, node, define, templated):
    shop = define(find_order, system_prompt="Be brief.")
    with serve_tools(shop):
        await mode.deploy(shop, templated=templated)
        result = await mode.run(
            shop, '/call http_post {"path": "/Find-Order", "body": {"number": 7}}'
        )
    assert result.steps[0]["observation"] == "order 7"
    assert list(functions_shown(node)) == ["http_post"]
    prompt = node.model.requests[-1]["messages"][0]["content"]
    assert prompt.startswith("Be brief.\n\n")
    assert "Finds an order, such as {{ 7 }}.\nPath: /Find-Order\n" in prompt
    assert json.loads(prompt.rpartition("Body: ")[2]) == find_order.parameters_schema


@pytest.mark.parametrize("limit", [100, 12_000, None])
def test_the_node_does_not_cut_a_result_that_fits_the_tools_own_limit(node, define, limit):
    text = '"' * ((limit or 50_000) * 4 - 10)
    long = tool(lambda: text, name="long", max_result_tokens=limit)
    shop = define(long, max_tool_result_tokens=limit and 20)
    with serve_tools(shop):
        shop.deploy_sync()
        shop.run_sync('/call http_post {"path": "/long"}\n/say Done')
    assert json.loads(node.model.requests[-1]["messages"][-1]["content"])["data"] == text


@pytest.mark.parametrize("options", [{"requires_approval": True}, {"mode": "propose"}])
def test_a_tool_that_waits_for_a_person_is_a_proposal_and_needs_no_address(define, options):
    (shop := define(tool(ship, **options))).deploy_sync()
    [proposal] = Agent(shop.name).run_sync('/call app_ship {"to": {"street": "A"}}').proposals
    assert proposal.operation == "ship"
    assert proposal.arguments == {"to": {"street": "A"}}


def lookup(año: int): ...
def search(**options: str): ...


OWN_POST = {"type": "integration", "name": "http", "connection": "erp", "actions": ["post"]}


@pytest.mark.parametrize(
    ("address", "tools", "message"),
    [
        (None, [ping], r"\(ping\).*tools_url=.*serve_tools.*drop_python_tools"),
        (PUBLIC, [tool(ping, timeout=60)], "at most 30 seconds"),
        (PUBLIC, [lookup], "'año'"),
        (PUBLIC, [search], r"\*\*keywords"),
        (PUBLIC, [ping, tool(ping, name="Ping")], "second tool 'app_ping'"),
        ("http://shop:8000", [ping, ping], "two tools"),
        ("http://shop:8000", [ping, OWN_POST], "second tool 'http_post'"),
    ],
)
def test_what_a_node_could_not_call_is_refused(address, tools, message):
    connect("https://node.example.com", tools_url=address)
    with pytest.raises(ConfigurationError, match=message):
        Agent("a", "openai/x", tools=tools).to_manifest()
