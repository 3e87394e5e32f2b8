"""Agents with Python tools, run locally or deployed on the real node."""

import contextlib
import json
import uuid

from astromesh_adk import Agent, NodeClient, disconnect, serve_tools
from tests.support.nodes import AGENTS

SECRET = "a-secret-for-tests-of-32-characters"


def scripted_agent(model, *tools, **options):
    name = f"agent-{uuid.uuid4().hex[:8]}"
    options["model_config"] = {"endpoint": model.url}
    return Agent(name, "vllm/scripted", tools=tools, **options)


def private_call(name, /, **arguments):
    """The line that has the scripted model call a tool at a private address."""
    return f"/call http_post {json.dumps({'path': f'/{name}', 'body': arguments})}\n"


@contextlib.contextmanager
def deployed(node, *agents):
    """Deploys the agents, sub-agents first, and removes them afterwards."""
    with contextlib.ExitStack() as stack:
        for agent in agents:
            assert agent.name not in AGENTS, "other tests need the node's agent of this name"
            agent.deploy_sync()
            stack.callback(NodeClient(node.url).agents.delete, agent.name)
        yield


class Host:
    """Lets one test run locally and on the node, where a model knows tools by other names."""

    def __init__(self, node, on_node, stack):
        self.node, self.on_node, self.stack = node, on_node, stack
        if not on_node:
            disconnect()

    def agent(self, *tools, **options):
        agent = scripted_agent(self.node.model, *tools, **options)
        if self.on_node:
            self.stack.enter_context(serve_tools(agent))
            self.stack.enter_context(deployed(self.node, agent))
        return agent

    def call(self, name, /, **arguments):
        if self.on_node:
            return private_call(name, **arguments)
        return f"/call {name} {json.dumps(arguments)}\n"

    def propose(self, name, /, **arguments):
        return f"/call {'app_' * self.on_node}{name} {json.dumps(arguments)}\n"

    @staticmethod
    def ask(agent, query):
        return f"/call {agent.name} {json.dumps({'query': query})}\n"
