import contextlib

import pytest

from tests.support.hosting import Host


@pytest.fixture(params=["local", "node"])
def host(request, node):
    with contextlib.ExitStack() as stack:
        yield Host(node, request.param == "node", stack)
