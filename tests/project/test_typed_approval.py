"""A call's own `output_type`, across an approval."""

from dataclasses import dataclass

import pytest

from astromesh_adk import Agent, OutputError, tool
from astromesh_adk.testing import scripted_model


@dataclass
class Receipt:
    number: int


@tool(requires_approval=True)
def refund() -> str:
    """Refunds the order."""
    return "Done."


def script(messages):
    is_first_turn = any(message["content"] == "Refund it" for message in messages)
    return "/call refund\n/say Shall I?" if is_first_turn else '/say {"number": 7}'


@pytest.mark.parametrize("decision", ["confirm", "reject"])
async def test_the_reply_has_the_type_that_the_decision_names(mode, decision):
    with scripted_model(script) as model:
        clerk = Agent("clerk", "vllm/x", tools=[refund], model_config={"endpoint": model.url})
        with pytest.raises(OutputError, match="waits for approval") as asked:
            await mode.run(clerk, "Refund it", output_type=Receipt)
        reply = await getattr(mode, decision)(clerk, asked.value.result, output_type=Receipt)
    assert reply.output == Receipt(7)
