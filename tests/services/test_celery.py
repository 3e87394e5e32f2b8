"""Celery workers on real Redis."""

import collections
import contextlib
import os
import signal
import subprocess
import sys
import threading
import time

import pytest
from kombu.transport.redis import QoS

from astromesh_adk import ConnectionLostError, RunResult
from tests.batches.gateways import by_query, numbers, queries_of, refuse
from tests.services import celery_site
from tests.support.processes import ROOT, service
from tests.support.server import echo, hang, in_turn, reserved_port


@pytest.fixture(params=["redis", "file"])
def site(request, tmp_path, serve):
    """Yields the task, the node, and a function that starts a worker with two processes."""
    port, node = reserved_port(), serve()
    broker = f"redis://127.0.0.1:{port}/0"
    backend = broker if request.param == "redis" else f"file://{tmp_path}"
    settings = {"SITE_BROKER": broker, "SITE_BACKEND": backend, "SITE_NODE": node.url}
    command = [sys.executable, "-m", "celery", "-q", "-A", celery_site.__name__, "worker", "-c2"]
    command += ["--without-gossip", "--without-mingle", "--without-heartbeat"]

    def start_worker():
        worker = subprocess.Popen(
            command, cwd=ROOT, env=os.environ | settings, start_new_session=True
        )
        stack.callback(kill, worker)
        return worker

    with contextlib.ExitStack() as stack:
        redis = ["redis-server", "--port", port, "--bind", "127.0.0.1", "--save", ""]
        stack.enter_context(service(redis, port, tmp_path))
        app, task = celery_site.make(broker, backend)
        stack.enter_context(app)
        yield task, node, start_worker


def kill(worker):
    if worker.returncode is None:
        os.killpg(worker.pid, signal.SIGKILL)
        worker.wait()


def wait_for(condition):
    give_up = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.05)


def outcome_of(task, task_id):
    """Reads the backend directly: a result object would hold a subscription past the test."""
    wait_for(lambda: task.backend.get_state(task_id) in ("SUCCESS", "FAILURE"))
    return task.backend.get_task_meta(task_id)["result"]


def submit(task, query, **options):
    return task.apply_async([query], **options).id


def redeliver(task):
    """Does at once what every live worker does every 100 s."""
    with task.app.connection_for_write() as connection:
        channel = connection.default_channel
        channel.client.delete(channel.unacked_mutex_key)
        QoS(channel).restore_visible(num=100, interval=1)


def test_a_killed_worker_repeats_no_run_and_loses_no_item(site):
    task, node, start_worker = site
    node.handler = hang
    ids = [submit(task, query) for query in numbers(20)]
    doomed = start_worker()
    wait_for(lambda: len(node.requests) == 2)
    in_flight = queries_of(node)
    node.handler = echo
    start_worker()
    wait_for(lambda: len(node.requests) > 2)
    kill(doomed)
    time.sleep(4.5)
    redeliver(task)
    outcomes = dict(zip(numbers(20), (outcome_of(task, each) for each in ids), strict=True))
    assert collections.Counter(queries_of(node)) == dict.fromkeys(numbers(20), 1)
    for query, outcome in outcomes.items():
        if query in in_flight:
            assert isinstance(outcome, ConnectionLostError)
            assert "may have happened" in str(outcome)
        else:
            assert RunResult.from_dict(outcome).answer == query


def test_a_message_that_comes_twice_runs_once_and_a_refused_one_goes_again(site):
    task, node, start_worker = site
    release = threading.Event()

    def slow(peer):
        release.wait(60)
        echo(peer)

    node.handler = by_query(slow=slow, refused=in_turn(refuse(429), echo))
    start_worker()
    twice = submit(task, "slow")
    wait_for(lambda: node.requests)
    submit(task, "slow", task_id=twice)
    assert isinstance(outcome_of(task, twice), ConnectionLostError)
    release.set()
    wait_for(lambda: task.backend.get_state(twice) == "SUCCESS")
    submit(task, "slow", task_id=twice)
    assert outcome_of(task, submit(task, "refused"))["answer"] == "refused"
    assert outcome_of(task, twice)["answer"] == "slow"
    assert queries_of(node) == ["slow", "refused", "refused"]
    if redis := getattr(task.backend, "client", None):
        mark = task.backend.get_key_for_task(f"{twice}-started")
        assert redis.ttl(mark) > 24 * celery_site.RESULT_SECONDS
