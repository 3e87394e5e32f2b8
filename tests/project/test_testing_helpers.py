"""The scripted model and the local node, when a user's test gets them wrong."""

import pytest

from astromesh_adk import Agent, ConfigurationError, ModelError
from astromesh_adk.testing import local_node, scripted_model


async def test_a_script_that_fails_is_named_in_the_error_and_not_asked_again(mode):
    def script(messages):
        raise AssertionError("an unexpected prompt")

    with scripted_model(script) as model:
        asker = Agent("asker", "vllm/x", model_config={"endpoint": model.url})
        with pytest.raises(ModelError, match="an unexpected prompt"):
            await mode.run(asker, "Hello")
    assert len(model.requests) == 1


@pytest.mark.parametrize("option", [{"port": 99999}, {"python": "no-such-python"}])
def test_a_bad_option_of_the_node_is_named(option):
    with pytest.raises(ConfigurationError, match=str(*option.values())), local_node(**option):
        pass
