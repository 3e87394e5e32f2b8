"""`astromesh-adk deploy`, and `doctor`'s report of drift, on the real node."""

import json

import pytest
import yaml

from astromesh_adk import Agent, NodeClient
from astromesh_adk.cli import main
from tests.support.nodes import start_node


@pytest.fixture(scope="module")
def own_node():
    with start_node({"echo": {}}) as node:
        yield node


@pytest.fixture
def cli(own_node, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("ASTROMESH_URL", own_node.url)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)  # to undo what importing a file adds

    def cli(*arguments, status=0):
        returned = main(arguments)
        output = capsys.readouterr()
        assert returned == status, output
        return output

    yield cli
    client = NodeClient(own_node.url)
    for name in {agent.name for agent in client.agents.list()} - {"echo"}:
        client.agents.delete(name)


@pytest.fixture
def on_node(own_node):
    return lambda: {agent.name for agent in NodeClient(own_node.url).agents.list()} - {"echo"}


@pytest.fixture
def write(own_node, tmp_path):
    def write(file, name, *sub_agents, key="sk-first-key", **spec):
        model = {"provider": "openai_compat", "endpoint": own_node.model.url, "api_key": key}
        tools = [{"type": "agent", "name": sub, "agent": sub} for sub in sub_agents]
        spec = {"model": {"primary": model}, "tools": tools} | spec
        (path := tmp_path / file).parent.mkdir(exist_ok=True)
        content = {"kind": "Agent", "metadata": {"name": name}, "spec": spec}
        path.write_text(yaml.safe_dump(content, sort_keys=False))

    return write


@pytest.fixture
def python_file(own_node, tmp_path):
    def python_file(body, name="agents.py"):
        head = f"""
import functools, astromesh_adk
from astromesh_adk import Agent, connect
config = {{"endpoint": "{own_node.model.url}"}}
define = functools.partial(Agent, model="vllm/x", model_config=config)
def find(number: int) -> str: ...
"""
        (tmp_path / name).write_text(head + body)

    return python_file


def test_a_folder_is_deployed_sub_agents_first(cli, write, tmp_path):
    write("agents/a.agent.yaml", "boss", "middle")
    write("agents/b.YML", "middle", "worker", "echo")
    write("agents/team/c.yaml", "worker")
    write("agents/.old/d.yaml", "retired")
    (tmp_path / "agents/flow.yaml").write_text("kind: Workflow\nspec: {}")
    output = cli("deploy", "agents/")
    assert output.out == "worker: created\nmiddle: created\nboss: created\n"
    assert output.err == "agents/flow.yaml: skipped, as it is not an agent\n"
    write("agents/b.YML", "middle", "worker", prompts={"system": "/say Changed"})
    output = cli("deploy", "agents", "agents/b.YML")
    assert output.out == "worker: unchanged\nmiddle: changed\nboss: unchanged\n"
    assert Agent("middle").run_sync("hi").answer == "Changed"


def test_nothing_is_sent_while_any_file_has_a_problem(cli, write, on_node, tmp_path):
    write("a.yaml", "good")
    write("b.yaml", "bad", promts={})
    (tmp_path / "c.yaml").write_text("kind: Agnet\n")
    errors = cli("deploy", ".", status=1).err
    assert "b.yaml as written:\n  spec.promts" in errors
    assert "--unchecked PATH" in errors
    assert "c.yaml has kind 'Agnet'" in errors
    write("b.yaml", "bad", "nobody")
    assert "'nobody', which is not on the node" in cli("deploy", "a.yaml", "b.yaml", status=1).err
    write("b.yaml", "good", "echo")
    assert "define 'good' differently" in cli("deploy", "a.yaml", "b.yaml", status=1).err
    assert on_node() == set()


def test_a_failure_on_the_node_says_how_far_the_deploy_came(cli, write, on_node):
    write("a.yaml", "first")
    write("b.yaml", "second", "first", orchestration={"pattern": "newer"})
    write("c.yaml", "third", "second")
    output = cli("deploy", ".", "--unchecked", "spec.orchestration.pattern", status=1)
    assert output.out == "first: created\n"
    assert "stopped at second, with 1 more not sent" in output.err
    assert on_node() == {"first"}


def test_check_needs_no_node(cli, write, monkeypatch, tmp_path):
    monkeypatch.delenv("ASTROMESH_URL")
    assert "no agent's manifest in ." in cli("deploy", "--check", ".", status=1).err
    write("a.yaml", "a", "b")
    write("b.yaml", "b", "elsewhere")
    assert cli("deploy", "--check", ".").out == "b: ok\na: ok\n"
    write("b.yaml", "b", "a")
    assert "cycle" in cli("deploy", "--check", ".", status=1).err


def test_a_dry_run_shows_only_what_changed_and_no_secret(cli, write, own_node, on_node):
    def settings(password, last_line):
        redis = {"backend": "redis", "connection": {"url": f"redis://:{password}@cache"}}
        config = {"webhook_url": f"https://hooks.example.com/{password}"}
        return {
            "memory": {"conversational": redis},
            "tools": [{"type": "builtin", "name": "send_slack", "config": config}],
            "prompts": {"system": f"One\nTwo\n{last_line}\n"},
        }

    write("a.yaml", "a", **settings("sk-password", "Three"))
    created = cli("deploy", "--dry-run", "a.yaml").out
    assert created.startswith("a: would be created\n")
    assert on_node() == set()
    cli("deploy", "a.yaml")
    write("a.yaml", "a", **dict(reversed(settings("sk-password", "Three").items())))
    assert cli("deploy", "--dry-run", "a.yaml").out == "a: unchanged\n"
    write("a.yaml", "a", key="sk-second-key", **settings("sk-password", "Four"))
    changed = cli("deploy", "--dry-run", "a.yaml").out
    assert [" ".join(line.split()) for line in changed.splitlines() if line[2] in "+-"] == [
        "- api_key: '***'",
        "+ api_key: '*** (new value)'",
        "- Three",
        "+ Four",
    ]
    assert "sk-" not in created + changed
    assert "Four" not in json.dumps(NodeClient(own_node.url).agents.get("a"))


@pytest.mark.parametrize(
    "secret",
    [
        {"smtp_password": 73914682},
        {"extra_headers": {"X-Tenant-Key": "73914682"}},
        {"url": "https://73914682@git.example.com"},
        {"url": "postgres://app:7391/73914682@db/shop"},
        {"url": "https://maps.example.com/?key=73914682"},
    ],
)
def test_a_dry_run_hides_a_secret_on_either_side(cli, write, secret):
    write("a.yaml", "a", extra=secret)
    added = cli("deploy", "--dry-run", "a.yaml", "--unchecked=spec.extra").out
    cli("deploy", "a.yaml", "--unchecked=spec.extra")
    write("a.yaml", "a")
    for diff in (added, cli("deploy", "--dry-run", "a.yaml").out):
        assert next(iter(secret)) in diff
        assert "7391" not in diff


def test_a_handler_is_left_behind_only_on_request(cli, python_file):
    python_file('shop = define("shop")\nshop.handle = lambda ctx: "Closed"')
    assert "pass --drop-handlers" in cli("deploy", "agents.py", status=1).err
    assert cli("deploy", "agents.py", "--drop-handlers").out == "shop: created\n"


def test_a_file_keeps_its_own_key_for_the_node_that_the_environment_names(
    cli, python_file, serve, monkeypatch
):
    gateway = serve(lambda peer: peer.respond(500))
    monkeypatch.setenv("ASTROMESH_URL", gateway.url)
    python_file('connect(api_key="from-the-file")\nshop = define("shop")')
    cli("deploy", "agents.py", status=1)
    assert "from-the-file" in repr(gateway.requests[0].headers)


def test_a_manifest_from_get_is_unchanged_and_a_paused_agent_is_not(cli, own_node, write, tmp_path):
    client = NodeClient(own_node.url)
    write("a.yaml", "a")
    cli("deploy", "a.yaml")
    (tmp_path / "a.yaml").write_text(yaml.safe_dump(client.agents.get("a")))
    assert cli("deploy", "a.yaml").out == "a: unchanged\n"
    client.agents.pause("a")
    expected = "a: would be changed\n  -status: paused\n  +status: deployed\n"
    assert cli("deploy", "--dry-run", "a.yaml").out == expected
    assert cli("deploy", "a.yaml").out == "a: changed\n"
    assert Agent("a").run_sync("hi").answer == "You said: hi"


def test_a_definition_brings_its_sub_agents(cli, python_file):
    python_file("""
print("imported")
lead = define("the-boss", tools=[define("helper").as_tool(), Agent("echo").as_tool()])
other = define("other")
""")
    output = cli("deploy", "agents.py:the-boss", "agents.py:other").out.splitlines()
    assert output == ["imported", "helper: created", "other: created", "the-boss: created"]


def test_a_team_is_deployed_as_its_members(cli, python_file):
    python_file("""
team = astromesh_adk.AgentTeam("team", "pipeline", [define("first"), Agent("echo"), define("last")])
lead = define("lead", tools=[team.as_tool()])
""")
    assert cli("deploy", "agents.py:team").out == "first: created\nlast: created\n"
    assert "a node has no teams" in cli("deploy", "agents.py:lead", status=1).err


def test_python_tools_need_an_address_from_the_flag_or_the_file(cli, python_file, own_node):
    python_file('define_only = define("shop", tools=[find])')
    assert "--tools-url" in cli("deploy", "agents.py", status=1).err
    address = "https://shop.example.com/tools"
    assert cli("deploy", "agents.py", "--tools-url", address).out == "shop: created\n"
    python_file(f'connect(tools_url="{address}")\nshop = define("shop", tools=[find])', "other.py")
    assert cli("deploy", "other.py").out == "shop: unchanged\n"


@pytest.mark.parametrize(
    ("body", "target", "expected"),
    [
        ('a = b = define("only")', "", "only: ok"),
        ('class A(Agent): name, model = "only", "openai/x"', "", "only: ok"),
        ('class A(Agent): name, model = "only", "openai/x"\na = A()', ":only", "only: ok"),
        ('a = define("b")\nb = define("a")', ":a", "b: ok"),
        ('a = define("my:agent")', ":my:agent", "my:agent: ok"),
        (
            'a = define("x")\nb = define("y")',
            "",
            "several agents: write agents.py:NAME with one of a, b",
        ),
        ('a = define("x")\nb = define("x")', ":x", "several agents named 'x'"),
        ('a = define("support")', ":suport", "no agent named 'suport'. Did you mean 'support'?"),
        ("", "", "agents.py has no agent."),
    ],
)
def test_finding_an_agent_in_a_file(cli, python_file, body, target, expected):
    python_file(body)
    output = cli("deploy", "--check", f"agents.py{target}", status=int("ok" not in expected))
    assert expected in output.out + output.err


def test_doctor_reports_drift(cli, python_file):
    files = ["agents.py", "--tools-url=https://shop.example.com"]
    python_file('shop = define("shop", tools=[find])')
    assert "FAIL shop is not on the node" in cli("doctor", *files, status=1).out
    cli("deploy", *files)
    assert "ok   shop is deployed as defined" in cli("doctor", *files).out
    python_file('def find(number: str) -> str: ...\nshop = define("shop", tools=[find])')
    report = " ".join(cli("doctor", *files, status=1).out.split())
    assert "FAIL shop has drifted" in report
    assert "- type: integer + type: string" in report


def test_doctor_follows_a_files_own_bind_as_deploy_does(cli, python_file, own_node, monkeypatch):
    monkeypatch.delenv("ASTROMESH_URL")
    python_file(f'shop = define("shop")\nshop.bind("{own_node.url}")')
    assert "FAIL shop is not on the node" in cli("doctor", "agents.py", status=1).out
    cli("deploy", "agents.py")
    assert cli("doctor", "agents.py").out == "ok   shop is deployed as defined\n"
