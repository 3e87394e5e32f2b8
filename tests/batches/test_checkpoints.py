import collections
import contextlib
import hashlib
import random
import shutil
import sqlite3
import subprocess
import sys
import time
from datetime import date
from decimal import Decimal
from pathlib import Path

import pydantic
import pytest

from astromesh_adk import (
    ADKError,
    Agent,
    AgentNotFoundError,
    AgentTeam,
    ConfigurationError,
    ConnectionLostError,
    LocalRuntime,
    ModelError,
    OutputError,
    RemoteError,
    agent,
    connect,
)
from astromesh_adk.testing import fake_agents
from tests.batches.formats import version_1
from tests.batches.gateways import answers, by_query, numbers, queries_of, refuse
from tests.support.modes import collect, eventually
from tests.support.processes import run_python
from tests.support.server import echo, hang, in_turn

ECHO = Agent("echo")


def rows(path, query="SELECT id, state FROM items ORDER BY id"):
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        return database.execute(query).fetchall()


async def test_a_second_run_in_any_order_sends_only_the_rest(mode, serve, path):
    server = serve()
    await mode.run_many(ECHO, ["a", "b", "a"], checkpoint=path)
    queries = ["c", "a", "b", "a", "a"]
    outcomes = await mode.run_many(ECHO, queries, checkpoint=str(path))
    assert answers(outcomes) == queries
    assert sorted(queries_of(server)) == ["a", "a", "a", "b", "c"]
    assert len({outcome.session_id for outcome in outcomes}) == 5


async def test_a_real_nodes_result_comes_back_whole(mode, node, path):
    first = await mode.run_many(Agent("clock"), ["What time is it?"], checkpoint=path)
    assert first[0].trace["spans"]
    assert await mode.run_many(Agent("clock"), ["What time is it?"], checkpoint=path) == first


class Price(pydantic.BaseModel):
    cents: int = pydantic.Field(alias="Euros")

    @pydantic.field_validator("cents")
    @classmethod
    def in_cents(cls, euros):
        return euros * 100


async def test_typed_output_comes_back_as_it_was_first_read(mode, serve, path):
    server = serve()
    for _ in range(2):
        queries = ['{"Euros": 3}', "no JSON"]
        good, bad = await mode.run_many(ECHO, queries, checkpoint=path, output_type=Price)
        assert good.output.cents == 300
        assert isinstance(bad, OutputError)
        assert bad.result.answer == "no JSON"
    assert len(server.requests) == 2


async def test_a_members_bad_output_does_not_come_back_as_an_answer(mode, serve, path):
    serve()
    team = AgentTeam("pair", "pipeline", [Agent("pricer", output_type=Price), ECHO])
    (first,) = await mode.run_many(team, ["no JSON"], checkpoint=path)
    (again,) = await mode.run_many(team, ["no JSON"], checkpoint=path)
    assert type(again) is type(first) is OutputError
    assert again.result == first.result


async def test_an_answer_is_kept_whatever_its_steps_hold(mode, path):
    def weigh(amount: float) -> str:
        """Weighs it."""
        return "heavy"

    @agent(tools=[weigh])
    async def odd(ctx):
        return await ctx.call_tool("weigh", {"amount": float("inf")})

    (first,) = await mode.run_many(odd, ["q"], checkpoint=path)
    (again,) = await mode.run_many(odd, ["q"], checkpoint=path)
    assert again == first


@pytest.mark.parametrize(
    "change",
    [
        {"query": "other"},
        {"id": 2},
        {"context": {"vip": False}},
        {"session_id": "another"},
        {"attachments": [b"GIF89a"]},
    ],
    ids=lambda change: next(iter(change)),
)
async def test_an_item_that_changed_is_sent_again(mode, path, change):
    item = {"id": 1, "query": "q", "context": {"vip": True, "a": 1}, "session_id": "one"}
    same = item | {"id": "1", "context": {"a": 1, "vip": True}}
    with fake_agents({"echo": "old"}) as fake:
        await mode.run_many(ECHO, [item], checkpoint=path)
        fake.answers["echo"] = "new"
        outcomes = await mode.run_many(ECHO, [item | change, same], checkpoint=path)
        assert answers(outcomes) == ["new", "old"]
        assert answers(await mode.run_many(ECHO, [item], checkpoint=path, context={"b": 2})) == [
            "new"
        ]


async def test_another_agents_checkpoint_is_refused(mode, serve, path):
    elsewhere, server = Agent("echo"), serve()
    await mode.run_many(ECHO, ["q"], checkpoint=path)
    elsewhere.bind(serve().url)
    connect(server.url)
    others = [
        (Agent("other"), {}),
        (elsewhere, {}),
        (ECHO, {"runtime": LocalRuntime()}),
        (ECHO, {"output_type": Price}),
        (AgentTeam("echo", "pipeline", [ECHO]), {}),
    ]
    for other, options in others:
        with pytest.raises(ConfigurationError, match="belongs to the agent 'echo'"):
            await mode.run_many(other, ["q"], checkpoint=path, **options)
    with fake_agents({"echo": "fake"}), pytest.raises(ConfigurationError, match="belongs to"):
        await mode.run_many(ECHO, ["q"], checkpoint=path)
    assert answers(await mode.run_many(ECHO, ["q"], checkpoint=path)) == ["q"]
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "change",
    [
        {"model": "vllm/y"},
        {"system_prompt": "Be rude."},
        {"tools": [version_1.find_invoice]},
        {"guardrails": {"output": [{"type": "pii_detection"}]}},
    ],
    ids=lambda change: next(iter(change)),
)
async def test_a_local_agent_that_changed_is_another_agent(mode, model, path, change):
    fields = {"name": "a", "model": "vllm/x", "model_config": {"endpoint": model.url}}
    await mode.run_many(Agent(**fields), ["q"], checkpoint=path)
    with pytest.raises(ConfigurationError, match="another model, prompt"):
        await mode.run_many(Agent(**fields | change), ["q"], checkpoint=path)


async def test_a_mistyped_name_does_not_claim_the_file(mode, serve, path):
    serve(in_turn(refuse(404, "Agent 'ehco' not found"), echo))
    (missing,) = await mode.run_many(Agent("ehco"), ["q"], checkpoint=path)
    assert isinstance(missing, AgentNotFoundError)
    assert answers(await mode.run_many(ECHO, ["q"], checkpoint=path)) == ["q"]


async def test_a_team_resumes(mode, serve, path):
    server = serve()
    team = AgentTeam("pair", "pipeline", [ECHO, Agent("editor")])
    first = await mode.run_many(team, ["a", "b"], checkpoint=path)
    assert await mode.run_many(team, ["a", "b"], checkpoint=path) == first
    assert len(server.requests) == 4


@pytest.mark.parametrize(
    ("pattern", "refused", "is_sent_again"),
    [
        ("pipeline", "ab", True),
        ("parallel", "ab", True),
        ("pipeline", "b", False),
        ("parallel", "a", False),
    ],
)
async def test_a_team_goes_again_only_if_no_member_had_started(
    mode, serve, path, pattern, refused, is_sent_again
):
    quota = refuse(429, Retry_After=3600)
    server = serve(lambda peer: (quota if peer.target.split("/")[3] in refused else echo)(peer))
    team = AgentTeam("pair", pattern, [Agent("a"), Agent("b")])
    (first,) = await mode.run_many(team, ["q"], checkpoint=path)
    assert first.status == 429
    server.handler, before = echo, len(server.requests)
    (again,) = await mode.run_many(team, ["q"], checkpoint=path)
    assert isinstance(again, ADKError) != is_sent_again
    assert len(server.requests) - before == 2 * is_sent_again


async def test_only_what_did_not_start_is_sent_again_unasked(mode, serve, path):
    failures = {"refused": refuse(401), "failed": refuse(500, "Broke"), "lost": lambda peer: None}
    server = serve(by_query(**failures))
    await mode.run_many(ECHO, list(failures), checkpoint=path)
    server.handler = echo
    refused, failed, lost = await mode.run_many(ECHO, list(failures), checkpoint=path)
    assert refused.answer == "refused"
    assert (type(failed), failed.status, failed.detail) == (RemoteError, 500, "Broke")
    assert type(lost) is ConnectionLostError
    outcomes = await mode.run_many(ECHO, list(failures), checkpoint=path, resend=True)
    assert answers(outcomes) == list(failures)
    assert collections.Counter(queries_of(server)) == dict.fromkeys(failures, 2)


async def test_a_key_function_that_failed_sent_nothing(mode, serve, path):
    url, keys = serve().url, []
    connect(url, keys.pop)
    (error,) = await mode.run_many(ECHO, ["q"], checkpoint=path)
    assert isinstance(error, ConfigurationError)
    keys.append("a-key")
    assert answers(await mode.run_many(ECHO, ["q"], checkpoint=path)) == ["q"]


async def test_leaving_the_loop_tells_what_was_in_flight_from_what_only_waited(mode, serve, path):
    server = serve(by_query(stuck=hang, waiting=refuse(429, Retry_After=60)))
    items = [{"id": query, "query": query} for query in ("stuck", "waiting", "done")]

    def hold_back(peer):
        while len(server.requests) < 3:
            time.sleep(0.01)
        time.sleep(0.2 * (peer.json["query"] == "done"))
        answer(peer)

    answer, server.handler = server.handler, hold_back
    outcomes = mode.iter_many(ECHO, items, checkpoint=path)
    await anext(outcomes)
    await outcomes.aclose()
    assert rows(path) == [("done", "done"), ("stuck", "sent"), ("waiting", "unsent")]


async def test_a_loop_that_was_left_with_break_frees_the_file(mode, serve, path):
    serve()
    async for _ in mode.iter_many(ECHO, numbers(3), 1, checkpoint=path):
        break
    assert answers(await mode.run_many(ECHO, numbers(3), checkpoint=path)) == numbers(3)


@pytest.mark.slow
def test_a_result_is_recorded_before_a_slow_reader_asks_for_it(serve, path):
    script = """
        import os, sys, time
        from astromesh_adk import Agent, connect

        connect(sys.argv[1])
        for _ in Agent("echo").iter_many_sync(["quick", "slow"], checkpoint=sys.argv[2]):
            time.sleep(1)
            os._exit(0)
    """
    run_python(script, serve(by_query(slow=lambda peer: (time.sleep(0.2), echo(peer)))).url, path)
    assert rows(path, "SELECT state FROM items") == [("done",)] * 2


@pytest.mark.slow
async def test_two_jobs_cannot_share_a_file(mode, serve, path):
    url = serve().url
    script = """
        import sys
        from astromesh_adk import Agent, ConfigurationError, connect

        connect(sys.argv[1])
        try:
            Agent("echo").run_many_sync(["q"], checkpoint=sys.argv[2])
        except ConfigurationError as error:
            print(error)
    """
    first = mode.iter_many(ECHO, numbers(3), checkpoint=path)
    await anext(first)
    with pytest.raises(ConfigurationError, match="in use by another job"):
        await mode.run_many(ECHO, ["q"], checkpoint=path)
    assert "in use by another job" in run_python(script, url, path)
    assert len(await collect(first)) == 2


@pytest.mark.parametrize("exists", [False, True])
async def test_the_file_is_private_and_holds_no_key(mode, serve, path, exists):
    def leak(peer):
        peer.respond(500, {"detail": f"{peer.headers} {peer.body}"})

    if exists:
        path.touch(0o644)
    connect(serve(by_query(leak=leak)).url, "the-secret-key")
    connections = {"erp": {"api_key": "the-secret-credential"}}
    outcomes = mode.iter_many(ECHO, ["leak", "q"], 1, checkpoint=path, connections=connections)
    await anext(outcomes)
    files = list(path.parent.iterdir())
    assert [file.stat().st_mode & 0o777 for file in files] == [0o600] * 2
    await collect(outcomes)
    assert b"the-secret" not in path.read_bytes()
    assert list(path.parent.iterdir()) == [path]


async def test_the_message_of_a_handlers_exception_is_not_stored(mode, path):
    @agent()
    def careless(ctx):
        raise OSError("cannot fetch /orders?token=the-secret")

    await mode.run_many(careless, ["q"], checkpoint=path)
    (stored,) = await mode.run_many(careless, ["q"], checkpoint=path)
    assert "raised OSError" in str(stored)
    assert b"the-secret" not in path.read_bytes()


@pytest.mark.parametrize(
    ("prepare", "message"),
    [
        (lambda path: path.write_text("query\n" * 100), "not a database"),
        (lambda path: rows(path, "CREATE TABLE orders (number)"), "not a batch's checkpoint"),
        (Path.mkdir, "cannot be opened"),
        (lambda path: path.parent.rmdir(), "No such file"),
    ],
)
async def test_a_file_that_is_no_checkpoint_is_refused_and_left_alone(
    mode, serve, path, prepare, message
):
    server = serve()
    prepare(path)
    before = path.is_file() and (path.read_bytes(), path.stat().st_mode)
    with pytest.raises(ConfigurationError, match=message):
        await mode.run_many(ECHO, ["q"], checkpoint=path)
    assert before == (path.is_file() and (path.read_bytes(), path.stat().st_mode))
    assert server.requests == []


async def test_a_later_format_and_a_damaged_record_are_named(mode, serve, path):
    serve()
    await mode.run_many(ECHO, ["q"], checkpoint=path)
    rows(path, "UPDATE items SET result = '{'")
    assert "damaged" in str((await mode.run_many(ECHO, ["q"], checkpoint=path))[0])
    rows(path, "PRAGMA user_version = 2")
    with pytest.raises(ConfigurationError, match="format 2, from a later release"):
        await mode.run_many(ECHO, ["q"], checkpoint=path)


async def test_a_context_whose_change_could_not_be_seen_is_refused(mode, path):
    with pytest.raises(ConfigurationError, match="context must be JSON"):
        await mode.run_many(ECHO, ["q"], context={"db": object()}, checkpoint=path)


JOB = """
import asyncio, resource, sys
from astromesh_adk import ADKError, Agent, connect

url, path, mode, count, *most_bytes = sys.argv[1:]
connect(url)
for limit in most_bytes:
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(limit), int(limit)))
arguments = {"queries": map(str, range(int(count))), "concurrency": 4, "checkpoint": path}
try:
    if mode == "async":
        asyncio.run(Agent("echo").run_many(**arguments))
    else:
        Agent("echo").run_many_sync(**arguments)
except ADKError as error:
    outcomes = error.outcomes.values()
    print(sum(not isinstance(outcome, ADKError) for outcome in outcomes), len(outcomes), error)
"""


@pytest.mark.slow
async def test_after_kills_at_random_points_nothing_is_sent_twice_or_lost(mode, serve, path):
    server, chance, kills = serve(), random.Random(0), 8
    for _ in range(kills):
        enough = len(server.requests) + chance.randrange(60)
        command = [sys.executable, "-c", JOB, server.url, path, mode.name, "1000"]
        with subprocess.Popen(command) as job:  # noqa: ASYNC220
            await eventually(mode, lambda n=enough: path.exists() and len(server.requests) >= n, 60)
            job.kill()
    outcomes = await mode.run_many(ECHO, numbers(1000), checkpoint=path)
    sent = [request.json["query"] for request in server.requests if request.body]
    assert len(sent) == len(set(sent))
    in_doubt = [outcome for outcome in outcomes if isinstance(outcome, ADKError)]
    assert 0 < len(in_doubt) <= 4 * kills
    assert all("may have happened" in str(error) for error in in_doubt)
    outcomes = await mode.run_many(ECHO, numbers(1000), checkpoint=path, resend=True)
    assert answers(outcomes) == numbers(1000)


@pytest.mark.slow
@pytest.mark.parametrize("room", [100_000, 301_000])
async def test_a_full_disk_stops_the_sending_and_loses_no_answer(mode, serve, path, room):
    server = serve()
    answered, reported, message = run_python(JOB, server.url, path, mode.name, 100, room).split(
        maxsplit=2
    )
    assert "cannot be read or written" in message
    assert 0 < int(answered) == len(server.requests) < int(reported) == 100
    outcomes = await mode.run_many(ECHO, numbers(100), checkpoint=path)
    assert len(queries_of(server)) == len(set(queries_of(server)))
    assert sum(isinstance(outcome, ConnectionLostError) for outcome in outcomes) <= 4


async def test_a_file_of_format_1_opens_whole(mode, model, path):
    shutil.copy(Path(version_1.__file__).with_suffix(".db"), path)
    billing = version_1.billing(model.url)
    options = {"checkpoint": path, "context": version_1.CONTEXT}
    outcomes = await mode.run_many(billing, version_1.ITEMS, **options)
    first, twin, full, no_json, failed, in_flight, refused = outcomes
    invoice = version_1.Invoice(Decimal("12345678901234567.89"), date(2027, 1, 31))
    assert first.output == twin.output == full.output == invoice
    assert first.session_id != twin.session_id
    assert full.session_id == "customer-7"
    assert full.steps[0]["observation"] == "invoice 7"
    assert full.tokens == {"input": 200, "output": 40}
    assert full.cost == pytest.approx(0.0004)
    assert "tool.call" in [span["name"] for span in full.trace["spans"]]
    assert isinstance(no_json, OutputError)
    assert isinstance(failed, ModelError)
    assert failed.result.tokens["input"] == 1000
    assert isinstance(in_flight, ConnectionLostError)
    assert refused.status == 401
    assert [request["messages"][-1]["content"] for request in model.requests] == ["/fail 401"]
    (late,) = await mode.run_many(billing, ["new"], max_tokens=1800, **options)
    assert "has used 1,800 tokens" in str(late)


def test_format_1_names_a_node_and_a_team_as_it_always_has(path):
    member = Agent("member")
    member.bind("https://node.example.com")
    AgentTeam("team", "pipeline", [member]).run_many_sync([], checkpoint=path)
    described = '[false,[["team","pipeline",["member"]],["member","https://node.example.com"]]]'
    digest = hashlib.sha256(described.encode()).hexdigest()
    assert rows(path, "SELECT * FROM job") == [("team", "local", digest)]


async def test_other_connections_are_another_job_but_a_renewed_secret_is_not(mode, serve, path):
    def run(url, token):
        connections = {"erp": {"base_url": url, "access_token": token}}
        return mode.run_many(ECHO, ["q"], checkpoint=path, connections=connections)

    server = serve()
    first = await run("https://acme.example.com", "old-secret")
    assert await run("https://acme.example.com", "new-secret") == first
    with pytest.raises(ConfigurationError, match="or connections"):
        await run("https://other.example.com", "new-secret")
    assert len(server.requests) == 1
