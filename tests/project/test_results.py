"""A result on its way through JSON, and what an error carries."""

import dataclasses
import datetime
import decimal
import importlib.metadata
import json
import pickle

import pydantic
import pytest

import astromesh_adk
from astromesh_adk import Agent, ConfigurationError, ModelError, PendingCall, RunResult


@dataclasses.dataclass
class Invoice:
    total: decimal.Decimal
    due: datetime.date


def through_json(result):
    return json.loads(json.dumps(result.to_dict()))


async def test_a_nodes_result_comes_back_whole(mode, node):
    result = await mode.run(Agent("clock"), "What time is it?")
    assert RunResult.from_dict(through_json(result)) == result


def test_a_pending_call_keeps_its_id_and_an_unknown_cost_stays_unknown():
    result = RunResult("", cost=None, pending=PendingCall("refund", {"number": 7}, "call-1"))
    rebuilt = RunResult.from_dict(through_json(result))
    assert rebuilt == result
    assert rebuilt.pending.id == "call-1"


def test_an_output_is_plain_json_unless_its_type_is_named():
    invoice = Invoice(decimal.Decimal("12345678901234567.89"), datetime.date(2027, 1, 2))
    data = through_json(RunResult("", output=invoice))
    plain = {"total": "12345678901234567.89", "due": "2027-01-02"}
    assert RunResult.from_dict(data).output == plain
    assert RunResult.from_dict(data, Invoice).output == invoice


class Price(pydantic.BaseModel):
    cents: int = pydantic.Field(alias="Euros")
    exact: decimal.Decimal

    @pydantic.field_validator("cents")
    @classmethod
    def in_cents(cls, euros):
        return euros * 100


async def test_a_stored_output_is_validated_once_and_keeps_its_digits(mode, node):
    query = '/say {"Euros": 3, "exact": 12345678901234567.89}'
    result = await mode.run(Agent("echo"), query, output_type=Price)
    rebuilt = RunResult.from_dict(through_json(result), Price).output
    assert (rebuilt.cents, str(rebuilt.exact)) == (300, "12345678901234567.89")


@pytest.mark.parametrize(
    ("data", "cause"),
    [({}, "answer"), ("text", "object"), ({"answer": "", "pending": {"tool": 1}}, "pending.tool")],
)
def test_what_is_no_result_is_refused(data, cause):
    with pytest.raises(ConfigurationError, match=cause):
        RunResult.from_dict(data)


def test_an_error_pickles_with_its_result():
    error = ModelError("gave up", status=429, retry_after=2)
    error.result = RunResult("so far")
    assert vars(pickle.loads(pickle.dumps(error))) == vars(error)


def test_the_version_is_the_installed_one():
    assert astromesh_adk.__version__ == importlib.metadata.version("astromesh-adk")
