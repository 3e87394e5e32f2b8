"""Typed output."""

import dataclasses
import threading
from decimal import Decimal
from typing import TypedDict

import attrs
import pydantic
import pytest

from astromesh_adk import Agent, ConfigurationError, OutputError, tool
from astromesh_adk.testing import fake_agents
from tests.models.replies import call, calling, replying
from tests.support.server import in_turn


@dataclasses.dataclass
class AsDataclass:
    total: int


@attrs.define
class AsAttrs:
    total: int


class AsTypedDict(TypedDict):
    total: int


class AsPydantic(pydantic.BaseModel):
    total: int


@pytest.mark.parametrize("kind", [AsDataclass, AsAttrs, AsTypedDict, AsPydantic])
async def test_each_kind_of_output_type(ask, kind):
    with fake_agents({"echo": lambda call: call.query}):
        for answer in (
            '{"total": 3}',
            'So:\n```\n1\n```\nThen:\r\n```json\r\n{"total": 3}\r\n```\nBye',
        ):
            assert (await ask(answer, output_type=kind)).output == kind(total=3)
        with pytest.raises(OutputError, match="total"):
            await ask('{"total": "three"}', output_type=kind)


async def test_a_type_with_no_schema_is_refused_before_the_run(ask):
    with fake_agents({}) as fake, pytest.raises(ConfigurationError, match="output_type"):
        await ask(output_type=threading.Thread)
    assert fake.calls == []


@pytest.fixture
def read(mode):
    async def read(answer, kind=AsTypedDict):
        with fake_agents({"a": answer}):
            return (await mode.run(Agent("a"), "hi", output_type=kind)).output

    return read


DRAFT, FINAL = '{"total": 0}', '{"total": 3}'


def fenced(text):
    return f"```json\n{text}\n```"


@pytest.mark.parametrize(
    "answer",
    [
        f"<think>Maybe {DRAFT}?</think>\n{FINAL}",
        f'<THINKING>It starts with {{"tot\n{fenced(DRAFT)}</THINKING>Here: {FINAL}',
        f"Maybe {DRAFT}, with no opening tag.</think>{FINAL}",
        f"Sure: {FINAL}",
        f"\ufeff{FINAL}\r\n",
        f"{FINAL}\n\nSee [1], [2, 3], [this link](x), [] and {{name}} or {{}}.",
        f'{fenced(FINAL)} Read it as data["total"].',
        f"```json {FINAL}```",
        f"```{FINAL}```",
        f"1. So:\n    ```JSON\n    {FINAL}\n    ```",
        f"~~~json\n{FINAL}\n~~~",
        f"```json\n{FINAL}",
        f"{fenced(DRAFT)}\nCorrected:\n{fenced(FINAL)}",
        f"{fenced('{' + chr(34) + 'total')}\nAgain:\n{fenced(FINAL)}",
        f'{fenced(FINAL)}\nThat is, {{ "total":3 }}.',
        f'The schema is {{"type": "object"}}, so: {FINAL}',
        'Sure: {"note": "a } and ``` and </think>", "total": 3}',
        '{"total": 3.0}',
    ],
)
async def test_the_value_is_found_among_prose_and_thoughts(read, answer):
    output = await read(answer)
    assert output == {"total": 3}
    assert type(output["total"]) is int


@pytest.mark.parametrize(
    "answer",
    [
        f"{fenced(DRAFT)}\nCorrected: {FINAL}",
        f"{FINAL}. An empty one would be {DRAFT}",
        f'{fenced(DRAFT)}\nCorrected: {{"total": "three"}}',
        f'{fenced(DRAFT)}\nCorrected: {{"total": 3',
        f"{fenced(DRAFT)}\nCorrected: {{total: 3}}",
        f"{fenced(DRAFT)}\nCorrected: {{",
        f"{fenced(DRAFT)}\nCorrected:\n{fenced(FINAL[:-1] + ',}')}",
        f"<think>Maybe {DRAFT}",
        f"<think>{fenced(DRAFT)}</think>I do not know.",
        f'{{"parts": [{DRAFT}, ',
        f"All: [{DRAFT}]",
        '{"total": 3.5}',
        "[" * 100_000,
        '{"a": "' + '\\"' * 100_000,
        "{ " * 100_000,
    ],
    ids=lambda answer: answer[:70],
)
async def test_no_draft_example_or_fragment_passes_for_the_value(read, answer):
    with pytest.raises(OutputError) as caught:
        await read(answer)
    assert caught.value.result.answer == answer


@pytest.mark.parametrize(
    ("answer", "kind", "value"),
    [
        ("4", int, 4),
        ("<think>3?</think> 4", int, 4),
        (f"It is:\n{fenced('true')}", bool, True),
        ('"a {\\"b\\": 1}"', str, 'a {"b": 1}'),
        ("They are [1, 2].", list[int], [1, 2]),
        (f"[{FINAL}], as in [1]", list[AsDataclass], [AsDataclass(3)]),
        ("```json[1]```", list[int], [1]),
    ],
)
async def test_types_that_are_not_objects(read, answer, kind, value):
    assert await read(answer, kind) == value


@dataclasses.dataclass
class Price:
    amount: Decimal

    def __post_init__(self):
        assert self.amount > 0, "not positive"


async def test_a_union_of_classes(read):
    assert await read('{"amount": 2}', AsDataclass | Price) == Price(Decimal(2))
    assert await read(FINAL, AsDataclass | Price) == AsDataclass(3)


@pytest.mark.parametrize(
    "kind",
    [
        dataclasses.make_dataclass("Loose", [("total", int, 0)]),
        pydantic.create_model("Loose", total=(int, 0)),
    ],
)
async def test_defaults_do_not_stand_in_for_an_answer_of_another_shape(read, kind):
    assert (await read('{"total": 3, "note": "x"}', kind)).total == 3
    assert (await read("{}", kind)).total == 0
    with pytest.raises(OutputError, match="none of the fields total"):
        await read('{"result": {"total": 3}}', kind)


async def test_a_failed_assertion_is_an_output_error(read):
    with pytest.raises(OutputError, match="not positive"):
        await read('{"amount": -1}', Price)


DIGITS = "12345678901234567.89"


async def test_a_decimal_keeps_its_digits_as_an_argument_and_as_output(ask, on):
    arguments = f'{{"amount": {DIGITS}}}'

    def pay(amount: Decimal):
        return str(amount)

    agent, _ = on(calling(call("pay", arguments), then=arguments), tools=[pay], output_type=Price)
    result = await ask(agent=agent)
    assert result.steps[0]["observation"] == DIGITS
    assert result.output.amount == Decimal(DIGITS)


async def test_a_nodes_answer_is_read_by_the_same_rules(ask, node):
    scorer = Agent("scorer", output_type=dict[str, Decimal])
    result = await ask(f'/say <think>Hm.</think>{{"score": {DIGITS}}}', scorer)
    assert result.output == {"score": Decimal(DIGITS)}
    result = await ask('/say {"score": 12345678901234567890123}', scorer)
    assert result.output == {"score": Decimal("12345678901234567890123")}


async def test_a_sub_agents_output_is_validated(ask, on):
    helper, _ = on(replying('{"total": "three"}'), output_type=AsDataclass)
    lead, server = on(calling(call("a", '{"query": "hi"}')), tools=[helper.as_tool()])
    result = await ask(agent=lead)
    assert "not a valid AsDataclass" in result.steps[0]["observation"]
    assert "OutputError" in server.requests[1].json["messages"][-1]["content"]


async def test_a_call_that_waits_for_approval_can_be_confirmed_from_the_error(mode, on):
    @tool(requires_approval=True)
    def pay():
        return "paid"

    asking = replying(reason="tool_calls", tool_calls=[call("pay")])
    handler = in_turn(asking, replying("Please approve."), replying(FINAL))
    agent, _ = on(handler, tools=[pay], output_type=AsDataclass)
    with pytest.raises(OutputError, match="'pay' waits for approval") as caught:
        await mode.run(agent, "hi")
    assert (await mode.confirm(agent, caught.value.result)).output == AsDataclass(3)
