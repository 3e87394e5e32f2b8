import pytest

from astromesh_adk import Agent, tool


@tool
def add(a: int, b: int = 10) -> dict:
    """Adds."""
    return {"sum": a + b}


@pytest.fixture
def options(model):
    return {"model": "openai/scripted", "model_config": {"endpoint": model.url}, "tools": [add]}


@pytest.fixture
def define(options):
    return lambda **changes: Agent("helper", **options | changes)
