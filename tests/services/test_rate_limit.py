"""A batch through a real nginx that limits its rate, to the real node."""

import pytest

from astromesh_adk import Agent, connect
from tests.batches.gateways import answers, numbers
from tests.support.processes import service
from tests.support.server import reserved_port

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr crit;
events {}
http {
    log_format statuses $status; access_log statuses.log statuses;
    client_body_temp_path .; proxy_temp_path .;
    fastcgi_temp_path .; scgi_temp_path .; uwsgi_temp_path .;
    limit_req_zone $server_port zone=runs:1m rate=20r/s; limit_req_status 429;
    server {
        listen 127.0.0.1:%(port)s;
        location / { limit_req zone=runs %(burst)s; proxy_pass %(node)s; }
    }
}
"""


@pytest.mark.parametrize("burst", ["", "burst=20 nodelay"], ids=["evenly", "in bursts"])
async def test_every_item_gets_through_and_few_requests_are_refused(mode, node, tmp_path, burst):
    port = reserved_port()
    (tmp_path / "nginx.conf").write_text(NGINX % {"port": port, "burst": burst, "node": node.url})
    with service(["nginx", "-p", tmp_path, "-c", "nginx.conf"], port) as url:
        connect(url)
        outcomes = await mode.run_many(Agent("echo"), numbers(120), 8)
    assert answers(outcomes) == [f"You said: {number}" for number in numbers(120)]
    statuses = (tmp_path / "statuses.log").read_text().split()
    assert statuses.count("200") == 120
    assert statuses.count("429") < 60
