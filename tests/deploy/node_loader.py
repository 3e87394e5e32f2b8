"""Runs in the node's own environment, and reports what its loader reads in some manifests."""

import asyncio
import copy
import inspect
import io
import json
import logging
import re
import sys
import tempfile
from pathlib import Path
from unittest.mock import AsyncMock

import astromesh
import jinja2
import yaml
from astromesh.chain.compiler import compile_chain
from astromesh.channels.resolver import get_agent_channel
from astromesh.core import guardrails
from astromesh.integrations import a2a, default_catalog, mcp
from astromesh.runtime import engine
from astromesh.tools.builtin import ALL_TOOLS
from astromesh.workflow.executor import StepExecutor

reads = set()


class Watched(dict):
    """Notes each key that is looked up in it, whether it is there or not."""

    def __getitem__(self, key):
        reads.add((*self.path, key))
        return super().__getitem__(key)

    def __contains__(self, key):
        reads.add((*self.path, key))
        return super().__contains__(key)

    def get(self, key, default=None):
        reads.add((*self.path, key))
        return super().get(key, default)


def watched(value, path):
    if isinstance(value, list):
        return [watched(item, (*path, index)) for index, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    mapping = Watched({key: watched(item, (*path, key)) for key, item in value.items()})
    mapping.path = path
    return mapping


async def load_and_run(manifests, folder):
    runtime = engine.AgentRuntime(folder)
    runtime._agent_configs = {name: watched(each, (name,)) for name, each in manifests.items()}
    for name, manifest in runtime._agent_configs.items():
        agent = runtime._build_agent(manifest)
        compile_chain(name, runtime._agent_configs)
        get_agent_channel(runtime, name, "whatsapp")
        if name == "everything":  # the keys that are read only in a run
            memory = agent._memory
            for backend in ("_conversation", "_semantic", "_embed", "_embedding_fn"):
                setattr(memory, backend, AsyncMock())
            memory._conversation.get_history.return_value = []
            memory._conversation.get_summary.return_value = ""
            memory._semantic.search.return_value = []
            await agent.run("/say hi", "session")


def chain_errors(manifest, manifests):
    """Returns why the links cannot read their input, if they cannot."""
    name = manifest["metadata"]["name"]
    everyone = {each["metadata"]["name"]: each for each in [*manifests, manifest]}
    context = {"trigger": {"query": "hi"}, "steps": {name: {"output": {"answer": "hi"}}}}
    try:
        for step in getattr(compile_chain(name, everyone), "steps", ()):
            StepExecutor(None, None)._render(step.input_template, context)
    except jinja2.UndefinedError as error:
        return str(error)
    return ""


def bundled(folder):
    """Returns each manifest that the node ships, with what it logs as it loads that manifest."""
    root = Path(astromesh.__file__).parent
    manifests = [yaml.safe_load(path.read_bytes()) for path in root.rglob("*.agent.yaml")]
    for path in root.rglob("*.template.yaml"):
        template = json.dumps(yaml.safe_load(path.read_bytes())["template"]["agent_config"])
        manifests.append(json.loads(re.sub(r"\{\{[\w |]+\}\}", "x", template)))
    logs = []
    for manifest in manifests:
        logging.basicConfig(stream=(log := io.StringIO()), force=True)
        loadable = copy.deepcopy(manifest)  # without the two parts that need an extra
        loadable["spec"].pop("program", None)
        loadable["spec"].get("memory", {}).pop("semantic", None)
        engine.AgentRuntime(folder)._build_agent(loadable)
        logs.append(log.getvalue() + chain_errors(manifest, manifests))
    return list(zip(manifests, logs, strict=True))


with tempfile.TemporaryDirectory() as empty:
    asyncio.run(load_and_run(json.load(sys.stdin), empty))
    shipped = bundled(empty)
report = {
    "reads": list(reads),
    "tools": {
        kind: keys | engine._CLAVES_COMUNES for kind, keys in engine._CLAVES_POR_TIPO.items()
    },
    "providers": engine._CONSUMED_KEYS,
    "rules": guardrails._RULES,
    "mcp": [list(model.model_fields) for model in (mcp._ToolMcp, mcp._AuthMcp)],
    "a2a": [a2a.CLAVES_POLICY, a2a.CLAVES_AUTH],
    "built_in": {
        tool.name: set(re.findall(r'config(?:\.get\(|\[)"(\w+)"', inspect.getsource(tool)))
        for tool in ALL_TOOLS
    },
    "integrations": {
        each.slug: {action.name for action in each.actions} for each in default_catalog().all()
    },
    "roles": {
        role
        for path in Path(astromesh.__file__).parent.glob("orchestration/*.py")
        for role in re.findall(r'role="(\w+)"', path.read_text())
    },
    "bundled": shipped,
}
json.dump(report, sys.stdout, default=sorted)
