"""Fake agents for your tests, and a real node with a scripted model."""

from astromesh_adk._agent.fakes import FakeAgents, FakeAnswer, FakeCall
from astromesh_adk.testing._fake import fake_agents
from astromesh_adk.testing._model import ScriptedModel, scripted_model
from astromesh_adk.testing._node import LocalNode, local_node

__all__ = [
    "FakeAgents",
    "FakeAnswer",
    "FakeCall",
    "LocalNode",
    "ScriptedModel",
    "fake_agents",
    "local_node",
    "scripted_model",
]
