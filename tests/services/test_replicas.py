"""Two real nodes behind nginx, configured as the manual says."""

import contextlib
import re

import pytest

from astromesh_adk import Agent, RemoteError, connect
from tests.support.modes import eventually
from tests.support.nodes import AGENTS, start_node
from tests.support.processes import ROOT, service
from tests.support.server import reserved_port

MANUAL = re.search(r"(?s)```nginx\n(.*?)```", (ROOT / "docs/production.md").read_text())[1]
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr crit;
events {}
http {
    access_log off; client_body_temp_path .; proxy_temp_path .;
    fastcgi_temp_path .; scgi_temp_path .; uwsgi_temp_path .;
    %s
}
"""
SESSIONS = [f"session {number}" for number in range(24)]
GATED = Agent("gated")


@contextlib.contextmanager
def load_balancer(folder, nodes):
    port = reserved_port()
    config = MANUAL.replace("listen 8080", f"listen 127.0.0.1:{port}")
    for address, node in zip(("10.0.0.1:8000", "10.0.0.2:8000"), nodes, strict=True):
        config = config.replace(address, node.url.removeprefix("http://"))
    assert "10.0.0" not in config
    (folder / "nginx.conf").write_text(NGINX % config)
    with service(["nginx", "-p", folder, "-c", "nginx.conf"], port) as url:
        yield url


def replica(name, erp):
    agents = {"who": {"prompts": {"system": f"/say {name}"}}, "gated": AGENTS["gated"]}
    return start_node(agents, erp=erp.url)


@pytest.fixture(scope="module")
def survivor(erp):
    with replica("survivor", erp) as node:
        yield node


async def test_sessions_and_gates_stay_on_one_node_until_it_stops(
    mode, ask, erp, survivor, tmp_path
):
    async def homes(run):
        return {name: (await run("hi", Agent("who"), session_id=name)).answer for name in SESSIONS}

    async def cut_off(session_id):
        with pytest.raises(RemoteError):
            await ask("/sleep 30", Agent("who"), session_id=session_id)

    async def stop_midway():
        await eventually(mode, lambda: "/sleep 30" in str(doomed.model.requests))
        running.close()

    erp.requests.clear()
    with contextlib.ExitStack() as running:
        doomed = running.enter_context(replica("doomed", erp))
        with load_balancer(tmp_path, [survivor, doomed]) as url:
            connect(url)
            before = await homes(ask)
            assert set(before.values()) == {"survivor", "doomed"}
            assert await homes(lambda q, agent, **options: mode.run(agent, q, **options)) == before
            for name in SESSIONS:
                asked = await ask("Order two", GATED, session_id=name)
                assert asked.pending.arguments["body"] == {"qty": 2}
                assert (await mode.confirm(GATED, asked)).pending is None
            assert len(erp.requests) == len(SESSIONS)

            session_on = {home: name for name, home in before.items()}
            waiting = await ask("Order two", GATED, session_id=session_on["survivor"])
            await mode.gather([cut_off(session_on["doomed"]), stop_midway()])
            assert "/sleep 30" not in str(survivor.model.requests)
            await mode.confirm(GATED, waiting)
            assert len(erp.requests) == len(SESSIONS) + 1
            assert set((await homes(ask)).values()) == {"survivor"}
