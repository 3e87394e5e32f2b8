"""The task's own rules. tests/services/test_celery.py has it on workers."""

import dataclasses
import json

import pytest
from celery import Celery
from celery.exceptions import Retry, SoftTimeLimitExceeded

from astromesh_adk import (
    ADKError,
    Agent,
    AgentTeam,
    ConfigurationError,
    RemoteError,
    RemoteUnavailableError,
    RunResult,
    agent,
)
from astromesh_adk.contrib.celery import agent_task
from astromesh_adk.testing import fake_agents
from tests.batches.gateways import refuse
from tests.support.server import dead_url, echo, in_turn

ECHO = Agent("echo")


@dataclasses.dataclass
class Score:
    stars: int


@pytest.fixture
def app():
    with Celery(broker="memory://", backend="cache+memory://", set_as_current=False) as app:
        yield app


def test_the_result_is_json_and_the_options_reach_the_run(app, serve):
    server, connections = serve(), {"erp": {"api_key": "stays-in-the-worker"}}
    task = agent_task(app, Agent("echo", output_type=Score), connections=connections)
    stored = task.apply(['{"stars": 4}', "customer-7"], {"context": {"vip": True}}).get()
    assert RunResult.from_dict(json.loads(json.dumps(stored)), Score).output == Score(4)
    sent = server.requests[0].json
    assert sent["session_id"] == "customer-7"
    assert sent["context"] == {"vip": True}
    assert sent["connections"] == connections


@pytest.mark.parametrize(
    ("first", "requests"),
    [
        (refuse(429, Retry_After=3600), 2),
        (refuse(401), 1),
        (refuse(500), 1),
        (refuse(502), 1),
        (lambda peer: None, 1),
    ],
    ids=["429", "401", "500", "502", "dropped"],
)
def test_only_a_run_that_did_not_start_and_may_yet_is_retried(app, serve, first, requests):
    server = serve(in_turn(first, echo))
    assert agent_task(app, ECHO).apply(["q"]).successful() == (requests == 2)
    assert len(server.requests) == requests


def test_the_retries_end_with_the_cause(app):
    with fake_agents({"echo": RemoteUnavailableError("The node is down")}) as fake:
        failed = agent_task(app, ECHO, max_retries=2).apply(["q"])
    assert isinstance(failed.result, RemoteUnavailableError)
    assert len(fake.calls) == 3


def test_a_handler_or_a_team_that_had_begun_is_not_retried(app, serve):
    @agent()
    def writer(ctx):
        writes.append(ctx.query)
        raise RemoteUnavailableError("The node is down")

    writes = []
    assert agent_task(app, writer).apply(["q"]).failed()
    assert writes == ["q"]
    server = serve(in_turn(echo, refuse(429, Retry_After=3600)))
    team = AgentTeam("pair", "pipeline", [ECHO, Agent("editor")])
    assert isinstance(agent_task(app, team).apply(["q"]).result, RemoteError)
    assert len(server.requests) == 2


def test_a_team_whose_first_member_was_refused_is_retried(app, serve):
    server = serve(in_turn(refuse(429, Retry_After=3600), echo))
    team = AgentTeam("pair", "pipeline", [ECHO, Agent("editor")])
    assert agent_task(app, team).apply(["q"]).get()["answer"] == "q"
    assert len(server.requests) == 3


def test_a_soft_time_limit_is_not_blamed_on_the_agent(app):
    with fake_agents({"echo": SoftTimeLimitExceeded()}):
        assert isinstance(agent_task(app, ECHO).apply(["q"]).result, SoftTimeLimitExceeded)


def test_an_app_that_ignores_results_still_stores_these(app):
    app.conf.task_ignore_result = True
    assert not agent_task(app, ECHO).ignore_result


def test_a_backend_that_is_down_sends_nothing_and_the_task_is_retried(serve):
    server, backend = serve(), dead_url().replace("http", "redis")
    with Celery(broker="memory://", backend=backend, set_as_current=False) as app:
        task = agent_task(app, ECHO)
        task.push_request(id="one", args=["q"], called_directly=False)
        task.backend.on_task_call = lambda *_: None  # which would wait for Redis to come back
        with pytest.raises(Retry, match="result backend raised ConnectionError"):
            task.run("q")
    assert server.requests == []


def test_an_output_error_survives_the_backend(app, serve):
    serve()
    error = agent_task(app, Agent("echo", output_type=Score)).apply(["no JSON"]).result
    rebuilt = app.backend.exception_to_python(app.backend.prepare_exception(error, "json"))
    assert isinstance(rebuilt, ADKError)
    assert "not a valid Score" in str(rebuilt)


def test_mistakes_show_when_the_task_is_made(app):
    assert agent_task(app, ECHO).name == "astromesh_adk.echo"
    with pytest.raises(ConfigurationError, match="already has the task"):
        agent_task(app, Agent("echo", "vllm/another"))
    with pytest.raises(ConfigurationError, match="no option timeot"):
        agent_task(app, ECHO, name="other", timeot=5)


@pytest.mark.parametrize("backend", [None, "rpc://"])
def test_a_worker_with_no_shared_backend_sends_nothing(serve, backend):
    server = serve()
    with Celery(broker="memory://", backend=backend, set_as_current=False) as app:
        task = agent_task(app, ECHO)
        task.push_request(id="one", called_directly=False)
        with pytest.raises(ConfigurationError, match="result_backend"):
            task.run("q")
    assert server.requests == []
