import contextlib

import pytest

from tests.chat.support import PROTOCOLS, SERVERS, chat_node, start_site


@pytest.fixture(scope="package")
def site_node(erp):
    with chat_node(erp=erp.url) as node:
        yield node


@pytest.fixture(scope="package")
def sites(site_node, tmp_path_factory):
    """Returns the site under a server, which starts on first use."""
    running = {}
    with contextlib.ExitStack() as stack:

        def site(server):
            if server not in running:
                folder = tmp_path_factory.mktemp(server)
                running[server] = stack.enter_context(start_site(server, folder, site_node))
            return running[server]

        yield site


@pytest.fixture(params=SERVERS)
def site(request, sites):
    return sites(request.param)


@pytest.fixture
def any_site(sites):
    """For what no framework has a part in."""
    return sites("starlette")


@pytest.fixture(params=PROTOCOLS)
def protocol(request):
    return request.param
