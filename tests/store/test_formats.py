"""What earlier releases stored is still read. Never edit a file in `formats`: add a new one."""

import datetime
import decimal
import json
import pathlib
import uuid
import zoneinfo

import pytest

from astromesh_adk import (
    Agent,
    AgentTeam,
    ConfigurationError,
    PendingCall,
    RunContext,
    RunResult,
    tool,
)
from astromesh_adk._chat.records import Offer
from astromesh_adk._core.pending import read_stored
from astromesh_adk._remote.gate_async import _Shown
from astromesh_adk._store.choice import current_backend
from astromesh_adk.testing import fake_agents

RELEASES = sorted(pathlib.Path(__file__).with_name("formats").glob("*.json"))
CONTEXT = {
    "user": uuid.UUID(int=7),
    "limit": decimal.Decimal("1.10"),
    "since": datetime.datetime(2027, 1, 2, 3, 4, tzinfo=zoneinfo.ZoneInfo("Europe/Madrid")),
    "roles": ("buyer", frozenset({1})),
    "names": {1: "Ada"},
}
writes = []


@tool(requires_approval=True)
def refund(number: int, ctx: RunContext) -> str:
    writes.append((number, ctx.query, repr(ctx.context)))
    return "Refunded."


SUPPORT = Agent("support", tools=[refund])
ASKED = {"agent": SUPPORT, "team": AgentTeam("desk", agents=[SUPPORT], pattern="pipeline")}


@pytest.fixture(params=RELEASES, ids=lambda path: path.stem)
def sample(request):
    writes.clear()
    return json.loads(request.param.read_text("utf-8"))


def restore(saved, **changes):
    for key, record in saved["store"].items():
        current_backend().put(key, json.dumps(record | changes).encode(), 60)
    return RunResult.from_dict(saved["result"])


@pytest.mark.parametrize("asked", ASKED)
async def test_the_calls_that_it_left_waiting_still_run(mode, sample, asked):
    result = restore(sample[asked])
    with fake_agents({"support": "Done."}):
        while result.pending:
            result = await mode.confirm(ASKED[asked], result)
    assert writes == [(number, "Refund 4 and 5", repr(CONTEXT)) for number in (4, 5)]


def test_every_field_of_its_result_is_read(sample):
    saved = sample["agent"]["result"]
    result = RunResult.from_dict(saved)
    assert result.pending == PendingCall("refund", {"number": 4})
    written = result.to_dict() | {"version": saved["version"]}
    assert {name: written[name] for name in saved} == saved


def test_its_notes_of_a_gate_and_a_chat_are_read(sample):
    shown = _Shown.of(PendingCall("http_post", {"path": "/orders"}, "gate-1"))
    assert read_stored(json.dumps(sample["gate"]).encode(), _Shown) == shown
    offer = read_stored(json.dumps(sample["chat"]).encode(), Offer)
    assert (offer.tool, offer.answer_id, offer.carried_over) == ("refund", "1", b"data: {}\n\n")


def test_a_call_whose_tool_was_removed_can_be_rejected(sample):
    with fake_agents({"support": "Fine."}):
        assert Agent("support").reject_sync(restore(sample["agent"])).answer == "Fine."


@pytest.mark.parametrize("asked", ASKED)
def test_what_a_later_release_stored_is_left_for_it(sample, asked):
    with pytest.raises(ConfigurationError, match="later release"):
        ASKED[asked].confirm_sync(restore(sample[asked], version=1000))
    assert all(current_backend().get_many(list(sample[asked]["store"])))
    with pytest.raises(ConfigurationError, match="later release"):
        RunResult.from_dict(sample[asked]["result"] | {"version": 1000})
