import contextlib

from tests.support.processes import service
from tests.support.server import reserved_port


@contextlib.contextmanager
def redis_server(folder, *options):
    """Runs Redis on loopback, and yields its URL."""
    port = reserved_port()
    command = ["redis-server", "--port", port, "--bind", "127.0.0.1", "--save", "", *options]
    with service([*command, "--loglevel", "warning"], port, folder):
        yield f"redis://127.0.0.1:{port}/0"
