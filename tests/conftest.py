import contextlib
import inspect
import os
import resource
import ssl

import pytest
import trustme
from hypothesis import HealthCheck, settings

from astromesh_adk import Agent, connect, disconnect
from astromesh_adk.testing import scripted_model
from tests.support.modes import Async, Blocking, collect
from tests.support.nodes import start_node
from tests.support.server import Server, echo

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# 1,000 calls at once need a descriptor at each end, and the usual limit is 1,024.
_soft, _hard = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (max(_soft, 4096), _hard))


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Runs an `async def` test in its `mode`, or on asyncio if it has none."""
    if not inspect.iscoroutinefunction(pyfuncitem.obj):
        return None
    arguments = {
        name: pyfuncitem.funcargs[name] for name in inspect.signature(pyfuncitem.obj).parameters
    }
    pyfuncitem.funcargs.get("mode", Async).drive(pyfuncitem.obj(**arguments))
    return True


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"No test may be skipped: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def clean_slate(monkeypatch):
    for name in os.environ:
        if name.startswith("ASTROMESH_") or name.endswith("_API_KEY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "127.0.0.1,::1,localhost")
    yield
    disconnect()


@pytest.fixture(params=[Async, Blocking], ids=["async", "blocking"])
def mode(request):
    return request.param()


@pytest.fixture(params=["http", "websocket"])
def transport(request):
    return request.param


@pytest.fixture
def ask(mode, transport):
    """Gets a result over each transport: from `run`, or from the end of `stream`."""

    async def ask(query="hi", agent=None, **options):
        agent = agent or Agent("echo")
        if transport == "http":
            return await mode.run(agent, query, **options)
        return (await collect(mode.stream(agent, query, **options)))[-1].result

    return ask


@pytest.fixture
def serve():
    """Starts a faulty server, and connects to it."""
    with contextlib.ExitStack() as servers:

        def serve(handler=echo, **options):
            server = servers.enter_context(Server(handler, **options))
            connect(server.url)
            return server

        yield serve


@pytest.fixture(scope="session")
def erp():
    """Where the node's tools write."""
    with Server(lambda peer: peer.respond(200, {"ok": True})) as server:
        yield server


@pytest.fixture(scope="session")
def shared_node(erp):
    with start_node(erp=erp.url) as node:
        yield node


@pytest.fixture
def node(shared_node):
    connect(shared_node.url)
    return shared_node


@pytest.fixture
def model():
    with scripted_model() as model:
        yield model


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture
def ca_file(authority, tmp_path):
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return tmp_path / "ca.pem"


@pytest.fixture
def tls(authority):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return context
