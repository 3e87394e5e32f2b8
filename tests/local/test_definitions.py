"""Tools, agents and manifests, before anything runs."""

import dataclasses
import datetime
import enum
import functools
import json
import pathlib
import pickle
from typing import Annotated, Literal

import attrs
import jsonschema
import pydantic
import pytest

from astromesh_adk import Agent, ConfigurationError, RunContext, RunResult, agent, tool


class Size(enum.Enum):
    SMALL = "small"


@dataclasses.dataclass
class Address:
    city: str


@attrs.define
class Line:
    quantity: int


class Category(pydantic.BaseModel):
    name: str
    parent: "Category | None" = None


@tool
def order(
    size: Size,
    lines: list[Line],
    to: Address | None,
    category: Category,
    ctx: RunContext,
    speed: Literal["slow", "fast"] = "slow",
    tags: list[str] = ["new"],  # noqa: B006
):
    """Places an order."""
    return repr([size, lines, to, category.parent.name, speed, tags])


GOOD = {
    "size": "small",
    "lines": [{"quantity": 2}],
    "to": {"city": "Lima"},
    "category": {"name": "a", "parent": {"name": "b"}},
}


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"size": "huge"},
        {"lines": [{"quantity": "two"}]},
        {"to": {}},
        {"speed": "warp"},
        {"category": {"name": "a", "parent": {"name": 1}}},
        {"ctx": {}},
    ],
)
async def test_the_schema_and_the_validation_agree(mode, model, change):
    helper = Agent("a", "vllm/x", model_config={"endpoint": model.url}, tools=[order])
    result = await mode.run(helper, f"/call order {json.dumps(GOOD | change)}")
    schema = model.requests[0]["tools"][0]["function"]["parameters"]
    assert jsonschema.Draft202012Validator(schema).is_valid(GOOD | change) == (not change)
    built = repr([Size.SMALL, [Line(2)], Address("Lima"), "b", "slow", ["new"]])
    assert ("bad arguments" if change else built) in result.steps[0]["observation"]


def test_only_recursive_types_keep_a_reference():
    assert order.parameters["required"] == list(GOOD)
    assert list(order.parameters["$defs"]) == ["Category"]
    assert order.parameters["properties"]["speed"]["default"] == "slow"


@pytest.mark.parametrize(
    "section",
    [
        "Args:\n  city (str): Where to\n    look: anywhere.\n  days: How long.\n\nReturns:\n  x",
        ":param str city: Where to\n    look: anywhere.\n:param days: How long.\n:returns: x",
        "Parameters\n----------\ncity : str\n  Where to\n  look: anywhere.\ndays\n  How long.",
    ],
    ids=["Google", "Sphinx", "NumPy"],
)
def test_descriptions_come_from_the_docstring(section):
    def forecast(city: str, days: int = 1):
        return city * days

    forecast.__doc__ = f"The weather.\n\n{section}"
    made = tool(forecast)
    described = [field["description"] for field in made.parameters["properties"].values()]
    assert (made.description, described) == (
        "The weather.",
        ["Where to look: anywhere.", "How long."],
    )
    assert tool(description="Other")(forecast).description == "Other"
    assert made("ab", days=2) == "abab"


def test_a_function_that_a_model_cannot_call_is_refused():
    def opaque(lock: pytest.MonkeyPatch): ...
    def starred(*values: int): ...

    for function, cause in ((opaque, "MonkeyPatch"), (starred, "values"), (lambda: 1, "name=")):
        with pytest.raises(ConfigurationError, match=cause):
            _ = tool(function).parameters


UPSTREAM = {
    "model": "hf/any-model",
    "description": "Helps",
    "tools": [order],
    "pattern": "plan_and_execute",
    "max_iterations": 5,
    "memory": "sqlite",
    "guardrails": {"input": ["pii_detection"]},
    "fallback_model": "ollama/llama3",
    "routing": "latency_optimized",
    "model_config": {"temperature": 0.2},
}


async def test_a_definition_for_the_pypi_package_works_as_a_handle(ask, serve):
    @agent(name="helper", **UPSTREAM)
    async def decorated(ctx):
        """Help."""

    server = serve()
    subclass = type("Helper", (Agent,), {"name": "helper", "__doc__": "Help.", **UPSTREAM})
    for handle in (decorated, subclass()):
        assert (await ask(agent=handle)).answer == "hi"
        assert (handle.system_prompt, repr(handle)[-10:]) == ("Help.", "('helper')")
    assert all("/helper" in request.target for request in server.requests)


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"max_iteration": 3}, "Did you mean 'max_iterations'"),
        ({"instructions": "Be brief."}, "The choices are .* system_prompt"),
        ({"tools": order}, "takes a list"),
        ({"tools": {"type": "builtin"}}, "takes a list"),
        ({"tools": [Agent("other")]}, "as_tool"),
    ],
)
def test_a_wrong_option_is_refused_with_the_right_form(options, advice):
    with pytest.raises(ConfigurationError, match=advice):
        Agent("a", **options)


def test_a_result_from_an_answer_alone():
    result = RunResult("long " * 10_000)
    assert (result.steps, result.tokens, result.cost) == ([], {"input": 0, "output": 0}, 0)
    assert pickle.loads(pickle.dumps(result)) == result
    assert len(repr(result)) < 160


class Cat(pydantic.BaseModel):
    lives: int


class Dated(pydantic.BaseModel, strict=True):
    day: datetime.date


@pydantic.dataclasses.dataclass
class Limited:
    n: int = pydantic.Field(gt=0)


@pytest.mark.parametrize(
    ("hint", "default", "good", "received", "bad"),
    [
        (Annotated[int, pydantic.Field(ge=1)], 1, {"value": 2}, 2, -5),
        (pydantic.PositiveInt, 1, {}, 1, -5),
        (int, pydantic.Field(5, le=9), {}, 5, 10),
        (str, None, {"value": None}, None, []),
        (pathlib.Path, None, {"value": "a/b"}, pathlib.Path("a/b"), []),
        (pydantic.HttpUrl, None, {"value": "http://a.test"}, pydantic.HttpUrl("http://a.test"), 1),
        (Cat | Category, None, {"value": {"lives": 9}}, Cat(lives=9), {}),
        (Dated, None, {"value": {"day": "2027-01-02"}}, Dated(day=datetime.date(2027, 1, 2)), {}),
        (Limited, None, {"value": {"n": 1}}, Limited(1), {"n": 0}),
    ],
)
def test_everyday_hints_are_described_and_enforced(hint, default, good, received, bad):
    def echo(value: hint = default) -> "Unresolvable":  # noqa: F821
        return value

    def call(arguments):
        handler = lambda ctx: repr(ctx.call_tool("echo", arguments))  # noqa: E731
        return agent("a", tools=[echo])(handler).run_sync("").answer

    schema = jsonschema.Draft202012Validator(tool(echo).parameters)
    assert (schema.is_valid(good), schema.is_valid({"value": bad})) == (True, False)
    assert call(good) == repr(received)
    with pytest.raises(ConfigurationError, match="bad arguments"):
        call({"value": bad})


def test_nested_models_of_one_name_keep_their_own_schemas():
    def holding(**fields):
        return pydantic.create_model(
            next(iter(fields)), item=pydantic.create_model("Item", **fields)
        )

    def both(a: holding(sku=str), b: holding(reason=str)): ...

    described = tool(both).parameters["properties"].values()
    assert [field["properties"]["item"]["required"] for field in described] == [["sku"], ["reason"]]


def test_partials_and_a_subclasss_methods_are_tools():
    def orders(customer: int, status: str):
        """Lists orders."""

    class Shop(Agent):
        name = "shop"

        @tool
        def whose(self, prefix: str, ctx: RunContext | None = None):
            return f"{prefix} {self.name} {ctx.query}"

        tools = [whose]

        def handle(self, ctx):
            return ctx.call_tool("whose", {"prefix": "the"})

    mine = tool(functools.partial(orders, customer=7))
    assert (mine.name, list(mine.parameters["properties"])) == ("orders", ["status"])
    assert Shop().run_sync("asks").answer == "the shop asks"
