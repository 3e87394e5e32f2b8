"""What a tool's signature tells the model, and what reaches the tool."""

import dataclasses
import enum
import functools
import inspect
import json
import uuid
from collections.abc import Iterable, Mapping
from datetime import date, datetime, time
from decimal import Decimal
from typing import Annotated, Any, Generic, Literal, NotRequired, TypedDict, TypeVar, Unpack

import attrs
import jsonschema
import msgspec
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from astromesh_adk import Agent, ConfigurationError, RunContext, Tool, agent, tool
from tests.support.processes import run_python

T = TypeVar("T")
EXACT = "12345678901234567.89"


class Rate(enum.Enum):
    LOW = 0.5
    HIGH = 1.5


@dataclasses.dataclass
class Card:
    number: str


@dataclasses.dataclass
class Transfer:
    number: str
    amount: Decimal = Decimal(0)


@attrs.define
class Payment:
    means: Card | Transfer
    _note: str = ""


@dataclasses.dataclass
class Page(Generic[T]):
    items: list[T]


@dataclasses.dataclass
class Tree:
    children: "list[Tree]"


class Filters(TypedDict):
    city: str
    stars: NotRequired[int]


class Price(pydantic.BaseModel):
    amount: Decimal


class Tagged(msgspec.Struct):
    amount: Decimal


@pytest.fixture
def send(define):
    """Has the model send JSON text, and returns what the tool got, or else the step's error."""

    def send(hint, text, default=inspect.Parameter.empty):
        received = []

        def take(value: hint = default):
            received.append(value)

        result = define(tools=[take]).run_sync(f'/call take {{"value": {text}}}')
        return received[0] if received else json.loads(result.steps[0]["observation"])["error"]

    return send


@pytest.mark.parametrize(
    ("hint", "text", "value"),
    [
        (int, '"7"', 7),
        (int, "5.0", 5),
        (int, '" 07 "', 7),
        (int, "12345678901234567891.0", 12345678901234567891),
        (float, '"2.5"', 2.5),
        (bool, '"True"', True),
        (str, "1042", "1042"),
        (time, '"10:30"', time(10, 30)),
        (time, '"9:30:15"', time(9, 30, 15)),
        (time, '"9:05"', time(9, 5)),
        (datetime, '"2027-01-02T10:30"', datetime(2027, 1, 2, 10, 30)),
        (Decimal, EXACT, Decimal(EXACT)),
        (Decimal, "19.90", Decimal("19.90")),
        (Price, f'{{"amount": {EXACT}}}', Price(amount=Decimal(EXACT))),
        (Tagged, f'{{"amount": {EXACT}}}', Tagged(Decimal(EXACT))),
        (date | datetime | None, '"2027-01-02"', date(2027, 1, 2)),
        (date | datetime | None, '"2027-01-02T03:04:05"', datetime(2027, 1, 2, 3, 4, 5)),
        (int | str, '"7"', "7"),
        (float | int, "7", 7),
        (Card | Transfer, '{"number": "1"}', Card("1")),
        (Card | Transfer, '{"number": "1", "amount": 2}', Transfer("1", Decimal(2))),
        (Payment, '{"means": {"number": "1"}, "_note": "n"}', Payment(Card("1"), "n")),
        (Iterable[str], '["a"]', ["a"]),
        (list[int], '"[1, 2]"', [1, 2]),
        (tuple[int, date], '["1", "2027-01-02"]', (1, date(2027, 1, 2))),
        (Mapping[int, float], '{"1": 2}', {1: 2.0}),
        (Rate, "1.5", Rate.HIGH),
        (Literal[1, 2], '"2"', 2),
        (Page[date], '{"items": ["2027-01-02"]}', Page([date(2027, 1, 2)])),
        (Tree, '{"children": [{"children": []}]}', Tree([Tree([])])),
        (Filters, '{"city": "Lima", "stars": null}', {"city": "Lima"}),
        (Any, '{"a": [1.5]}', {"a": [1.5]}),
    ],
    ids=str,
)
def test_the_same_value_in_another_spelling_is_taken(send, hint, text, value):
    assert repr(send(hint, text)) == repr(value)


@pytest.mark.parametrize(
    ("hint", "text"),
    [
        (int, "5.5"),
        (int, '"5.5"'),
        (int, "true"),
        (int, "1e99999999"),
        (int, "null"),
        (bool, "2"),
        (float, '"nan"'),
        (Decimal, '"NaN"'),
        (date, '"2027-01-02T10:30:00"'),
        (datetime, "1700000000"),
        (Rate, "1.0"),
        (Iterable[str], '"abc"'),
        (tuple[int, int], "[1, 2, 3]"),
        (dict[int, int], '{"1": 1, "01": 2}'),
        (Card, '{"number": "1", "amount": 2}'),
        (Annotated[int, msgspec.Meta(ge=1)], '"0"'),
    ],
    ids=str,
)
def test_a_value_that_would_lose_something_is_refused(send, hint, text):
    error = send(hint, text)
    assert error.startswith("bad arguments for the tool 'take'")
    assert "`$.value" in error


@dataclasses.dataclass
class Sum:
    of: "Sum | Product | int"
    kind: Literal["sum"] = "sum"


@dataclasses.dataclass
class Product:
    of: "Sum | Product | int"
    kind: Literal["product"] = "product"


def test_a_deep_union_is_not_tried_in_every_combination(send):
    text, value = "1", 1
    for _ in range(40):
        text, value = f'{{"of": {text}, "kind": "product"}}', Product(value)
    assert send(Sum | Product, text) == value
    assert "bad arguments" in send(Sum | Product, text.replace("1", "[]"))


def test_null_asks_for_the_default(send, define):
    assert send(int, "null", default=3) == 3
    assert send(int | None, "null", default=3) is None
    result = define(tools=[tool(name="ping")(lambda: "pong")]).run_sync("/call ping null")
    assert result.answer == "The tool said: pong"


def call(function, arguments):
    """Returns what the tool returns for these arguments."""
    made, values = tool(function), []
    handler = lambda ctx: values.append(ctx.call_tool(made.name, arguments)) or ""  # noqa: E731
    agent("a", tools=[made])(handler).run_sync("", context={"user": 7})
    return values[0]


def test_further_keywords_are_typed_and_cannot_replace_what_is_bound():
    def search(customer: int, ctx: RunContext, **options: int):
        return customer, options

    def typed(**filters: Unpack[Filters]):
        return filters

    mine = functools.partial(search, customer=7)
    assert call(mine, {"page": "2"}) == (7, {"page": 2})
    assert tool(mine).parameters["additionalProperties"] == {"type": "integer"}
    assert call(typed, {"city": "Lima"}) == {"city": "Lima"}
    assert tool(typed).parameters["required"] == ["city"]
    for name in ("customer", "ctx"):
        with pytest.raises(ConfigurationError, match=f"unknown field `{name}`"):
            call(mine, {name: 8})


def test_a_handler_can_pass_objects_that_are_already_built():
    def pay(card: Card, price: Price, day: date, anything):
        return card, price, day, anything

    values = {"card": Card("1"), "price": Price(amount=1), "day": date.min, "anything": Decimal(1)}
    assert call(pay, values) == tuple(values.values())


def test_the_model_sees_the_whole_docstring_and_each_annotation():
    def page(n: int, size: Annotated[int, "Rows on a page."] = 10, at: time | None = None):
        """Reads a page.

        Pages count from 1.

        Example:
            n: 3

        Args:
            n: Which page.

                The last is -1.

        Note:
            Never read two at once.

        Ask the user first.

        Raises:
            ValueError: There is no such page.
        """

    made = tool(page)
    assert made.description == (
        "Reads a page.\n\nPages count from 1.\n\nExample:\n    n: 3\n\n"
        "Note:\n    Never read two at once.\n\nAsk the user first."
    )
    properties = made.parameters["properties"]
    assert properties["n"]["description"] == "Which page. The last is -1."
    assert properties["size"]["description"] == "Rows on a page."
    assert properties["at"]["anyOf"][0]["format"] == "time"


@pytest.mark.parametrize("future", ["", "from __future__ import annotations"])
def test_hints_may_be_imported_for_type_checkers_only(future):
    code = f"""
        {future}
        import sys
        from astromesh_adk import agent

        quoted = repr if sys.version_info < (3, 14) and not {future!r} else str
        exec(f'''def whose(ctx: {{quoted("RunContext | None")}}, n: int) -> {{quoted("Order")}}:
            return ctx.query * n''')
        print(agent("a", tools=[whose])(lambda ctx: ctx.call_tool("whose", {{"n": 2}})).run_sync("x").answer)
    """  # noqa: E501
    assert run_python(code) == "xx"


def test_a_parameter_whose_type_is_not_imported_is_named():
    def ship(order: "Order"): ...  # noqa: F821

    with pytest.raises(ConfigurationError, match="'order' has to be importable"):
        _ = tool(ship).parameters


def test_an_untyped_ctx_is_the_context():
    def whose(ctx):
        return ctx.context["user"]

    assert call(whose, {}) == 7


class Shop(Agent):
    name = "shop"

    @tool(requires_approval=True)
    @classmethod
    def over(cls, n: int):
        return cls.name * n

    @classmethod
    @tool(requires_approval=True)
    def under(cls, n: int):
        return cls.name * n

    @tool(requires_approval=True)
    @staticmethod
    def static(n: int):
        return "shop" * n

    tools = [over, under, static]


def test_class_methods_are_tools_and_keep_their_options():
    for made in [*Shop().tools, *Agent("a", tools=[Shop.over, Shop.under, Shop.static]).tools]:
        assert list(made.parameters["properties"]) == ["n"]
        assert made(n=2) == "shopshop"
        assert made.requires_approval


def test_a_wrapper_around_a_tool_keeps_its_approval():
    @tool(name="refund", requires_approval=True)
    def pay_back(customer: int, amount: int): ...

    wrapped = functools.wraps(pay_back)(lambda **given: pay_back(**given))
    partial, decorated = Agent("a", tools=[functools.partial(pay_back, customer=7), wrapped]).tools
    assert list(partial.parameters["properties"]) == ["amount"]
    assert [(t.name, t.requires_approval) for t in (partial, decorated)] == [("refund", True)] * 2


class Lookup(Tool):
    name = "lookup"
    description = "Looks up."

    def __init__(self, schema):
        self.schema = schema

    def parameters(self):
        return self.schema

    def execute(self, args, ctx=None):
        return args


SCHEMA = {
    "type": "object",
    "properties": {
        "page": {"type": "integer", "minimum": 1},
        "kind": {"enum": ["a", "b"]},
        "tags": {"type": "array", "items": {"$ref": "#/$defs/tag"}, "maxItems": 1},
        "note": {"type": ["string", "null"]},
    },
    "required": ["page"],
    "additionalProperties": False,
    "$defs": {"tag": {"type": "string", "pattern": "^t"}},
}


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"kind": "a", "tags": ["t1"], "note": None},
        {"page": 0},
        {"page": None},
        {"kind": "c"},
        {"tags": ["x"]},
        {"tags": ["t1", "t2"]},
        {"other": 1},
    ],
    ids=str,
)
async def test_a_subclass_is_held_to_its_schema(mode, define, model, change):
    arguments = {"page": 1} | change
    result = await mode.run(define(tools=[Lookup(SCHEMA)]), f"/call lookup {json.dumps(arguments)}")
    assert model.requests[0]["tools"][0]["function"]["parameters"] == SCHEMA
    ran = json.loads(result.steps[0]["observation"]) == arguments
    assert ran == jsonschema.Draft202012Validator(SCHEMA).is_valid(arguments)


def test_a_subclass_may_list_only_its_properties():
    properties = {"type": {"type": "string"}, "limit": {"type": "integer", "default": 5}}
    assert Lookup(properties).parameters_schema == {
        "type": "object",
        "properties": properties,
        "required": ["type"],
    }


def test_an_unfinished_subclass_is_refused():
    for entry, named in [
        (type("Bare", (Tool,), {"name": "bare"})(), "parameters"),
        (type("Nameless", (Lookup,), {"name": ""})({}), "name"),
        (Lookup, r"Lookup\(\)"),
    ]:
        with pytest.raises(ConfigurationError, match=named):
            Agent("a", tools=[entry])


def unfolded(moment):
    return moment.replace(fold=0)  # which JSON does not carry


LEAVES = [
    (int, st.integers()),
    (float, st.floats(allow_nan=False, allow_infinity=False)),
    (bool, st.booleans()),
    (str, st.text(max_size=5)),
    (Decimal, st.decimals(allow_nan=False, allow_infinity=False)),
    (date | datetime, st.dates() | st.datetimes().map(unfolded)),
    (time, st.times().map(unfolded)),
    (uuid.UUID, st.uuids()),
    (Rate, st.sampled_from(Rate)),
    (Literal["a", 1], st.sampled_from(["a", 1])),
    (int | str, st.integers() | st.integers().map(str)),
    (Card | Transfer, st.builds(Card) | st.builds(Transfer, amount=st.integers().map(Decimal))),
]


def containers(inner):
    def around(pair):
        hint, values = pair
        box = dataclasses.make_dataclass("Box", [("held", hint)])
        return st.sampled_from(
            [
                (list[hint], st.lists(values, max_size=2)),
                (tuple[hint, ...], st.lists(values, max_size=2).map(tuple)),
                (tuple[hint, int], st.tuples(values, st.integers())),
                (dict[str, hint], st.dictionaries(st.text(max_size=2), values, max_size=2)),
                (dict[int, hint], st.dictionaries(st.integers(), values, max_size=2)),
                (hint | None, st.none() | values),
                (Annotated[hint, "Text."], values),
                (box, st.builds(box, values)),
            ]
        )

    return inner.flatmap(around)


HINTS = st.recursive(st.sampled_from(LEAVES), containers, max_leaves=3)


@settings(max_examples=150)
@given(st.dictionaries(st.sampled_from("abcd"), HINTS, min_size=1), st.data())
def test_any_signature_round_trips_its_arguments(parameters, data):
    def echo(**received):
        return received

    echo.__signature__ = inspect.Signature(
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=hint)
        for name, (hint, _) in parameters.items()
    )
    values = {name: data.draw(strategy) for name, (_, strategy) in parameters.items()}
    sent = json.loads(msgspec.json.encode(values))
    jsonschema.Draft202012Validator(tool(echo).parameters).validate(sent)
    assert repr(call(echo, sent)) == repr(values)
