"""Web apps under real servers."""

import sys

from tests.support.processes import service
from tests.support.server import reserved_port


def gunicorn(app, cwd, **environment):
    options = ["--preload", "--threads=4", "--graceful-timeout=0", "--log-level=warning"]
    port = reserved_port()
    command = [sys.executable, "-m", "gunicorn", app, f"--bind=127.0.0.1:{port}", *options]
    return service(command, port, cwd, **environment)


def uvicorn(app, cwd, **environment):
    options = ["--timeout-graceful-shutdown=1", "--log-level=warning"]
    port = reserved_port()
    command = [sys.executable, "-m", "uvicorn", app, f"--port={port}", *options]
    return service(command, port, cwd, **environment)
