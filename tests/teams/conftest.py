import pytest

from astromesh_adk import Agent


@pytest.fixture
def local(model):
    """Makes a local agent on the scripted model, at a dollar for a million tokens."""

    def local(name, prompt="", **options):
        config = {"endpoint": model.url, "prices": {"input": 1, "output": 1}}
        return Agent(name, "openai/scripted", system_prompt=prompt, model_config=config, **options)

    return local
