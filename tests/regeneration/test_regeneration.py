"""The maintainers' command, on copies of the repository."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from scripts.trees import read_tree, replace_tree
from tests.support.nodes import CURRENT, OLDER
from tests.support.processes import ROOT

pytestmark = pytest.mark.timeout(300)
TREES = ("astromesh_adk", "generated", "openapi", "scripts")


class Copy:
    def __init__(self, folder):
        self.folder = folder
        for tree in TREES:
            replace_tree(ROOT / tree, folder / tree)
        for name in ("pyproject.toml", ".python-version"):
            shutil.copy(ROOT / name, folder)

    def python(self, *arguments, status=0):
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": str(self.folder / "generated")},
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def regenerate(self, *source, status=0):
        return self.python("-m", "scripts.regenerate", *source, status=status)

    def is_unchanged(self):
        return all(read_tree(self.folder / tree) == read_tree(ROOT / tree) for tree in TREES)


@pytest.fixture
def copy(tmp_path):
    return Copy(tmp_path)


@pytest.fixture
def description():
    return json.loads((ROOT / "openapi/node.json").read_bytes())


@pytest.mark.parametrize("source", ["url", "version"])
def test_the_real_node_gives_the_committed_bytes(copy, node, source):
    shutil.rmtree(copy.folder / "generated/astromesh_node_api")
    for twin in list(copy.folder.glob("astromesh_adk/**/*_sync.py")):
        twin.unlink()
    assert "has not changed" in copy.regenerate(node.url if source == "url" else CURRENT)
    assert copy.is_unchanged()


def test_a_new_endpoint_and_a_new_field_are_usable_at_once(copy, serve, description):
    def json_of(name):
        return {
            "content": {"application/json": {"schema": {"$ref": f"#/components/schemas/{name}"}}}
        }

    schemas = description["components"]["schemas"]
    schemas["AgentRunRequest"]["properties"]["priority"] = {"type": "integer"}
    schemas["Budget"] = {
        "type": "object",
        "required": ["from"],
        "properties": {
            "from": {"type": "string", "format": "date-time"},
            "period": {"type": "string", "enum": ["day", "week"]},
            "parent": {"anyOf": [{"$ref": "#/components/schemas/Budget"}, {"type": "null"}]},
        },
    }
    operation = {
        "operationId": "set_budget_v1_budgets__team__put",
        "parameters": [
            {"name": "team", "in": "path", "required": True, "schema": {"type": "string"}},
            {"name": "dry-run", "in": "query", "schema": {"type": "boolean"}},
        ],
        "requestBody": json_of("Budget"),
        "responses": {"200": {"description": "A budget", **json_of("Budget")}},
    }
    description["paths"]["/v1/budgets/{team}"] = {"put": operation}
    server = serve(lambda peer: peer.respond(200, peer.body or description))
    assert copy.regenerate(server.url).splitlines() == [
        "added PUT /v1/budgets/{team}",
        "changed POST /v1/agents/{agent_name}/run: added body.priority (integer)",
    ]
    script = f"""if True:
        import datetime
        from astromesh_adk import NodeClient
        from astromesh_node_api import models
        from astromesh_node_api.api.default import set_budget

        budget = models.Budget(from_=datetime.datetime(2027, 1, 2), period="day")
        operation = set_budget.build("a b", body=budget, dry_run=True)
        print(NodeClient("{server.url}").send(operation) == budget)
        print(models.AgentRunRequest(query="", priority=3).priority)
    """
    assert copy.python("-c", script).split() == ["True", "3"]
    assert server.requests[-1].target == "/v1/budgets/a%20b?dry-run=true"


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("/v1/agents/{agent_name}/run", "/v1/agents/{agent_name}/invoke", "run_agent"),
        ('"origen"', '"origin"', '"origen"'),
    ],
    ids=["operation", "field"],
)
def test_losing_what_we_use_fails_by_name_and_changes_nothing(
    copy, serve, description, old, new, named
):
    server = serve(
        lambda peer: peer.respond(200, json.dumps(description).replace(old, new).encode())
    )
    output = copy.regenerate(server.url, status=1)
    assert named in output
    assert "removed" in output
    assert copy.is_unchanged()


def test_an_older_release_fails_on_the_field_that_it_lacks(copy):
    output = copy.regenerate(OLDER[0], status=1)
    assert "removed body.origen" in output
    assert 'Unexpected keyword argument "origen"' in output
    assert copy.is_unchanged()


def test_a_source_that_is_no_node_changes_nothing(copy, serve):
    for body in (b"<html>", {"hello": 1}):
        server = serve(lambda peer, body=body: peer.respond(200, body))
        assert "Could not get" in copy.regenerate(server.url, status=1)
    assert copy.is_unchanged()


@pytest.mark.parametrize(
    ("edited", "addition", "script", "message"),
    [
        ("generated/astromesh_node_api/types.py", "x = 1", "generate", "stale (types.py)"),
        ("astromesh_adk/_run/execute_async.py", "x = 1", "make_sync", "execute_sync.py)"),
        ("astromesh_adk/_run/execute_async.py", "import asyncio", "make_sync", "no blocking twin"),
    ],
)
def test_the_checks_can_fail(copy, edited, addition, script, message):
    with (copy.folder / edited).open("a") as file:
        print(addition, file=file)
    assert message in copy.python("-m", f"scripts.{script}", "--check", status=1)
