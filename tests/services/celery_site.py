"""The Celery app that the tests and their workers share."""

import os

from celery import Celery

from astromesh_adk import Agent, connect
from astromesh_adk.contrib.celery import agent_task

RESULT_SECONDS = 3600


def make(redis_url, backend):
    app = Celery(broker=redis_url, backend=backend, set_as_current=False)
    # Redis hands out a dead worker's messages again after this long: an hour by default.
    app.conf.broker_transport_options = {"visibility_timeout": 4}
    app.conf.worker_prefetch_multiplier = 2
    app.conf.result_expires = RESULT_SECONDS
    return app, agent_task(app, Agent("echo"), timeout=60)


if "SITE_BROKER" in os.environ:
    app, task = make(os.environ["SITE_BROKER"], os.environ["SITE_BACKEND"])
    connect(os.environ["SITE_NODE"])
