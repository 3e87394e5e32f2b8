"""Typed output."""

import dataclasses
import threading
from typing import TypedDict

import attrs
import pydantic
import pytest

from astromesh_adk import ConfigurationError, OutputError
from astromesh_adk.testing import fake_agents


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
