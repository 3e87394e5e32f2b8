"""A real PostgreSQL server, with the user `site` and no password."""

import contextlib
import glob
import os
import shutil
import subprocess
import tempfile
import time

from tests.support.processes import service
from tests.support.server import reserved_port


@contextlib.contextmanager
def postgres_server():
    """Yields its port, once it accepts queries."""
    initdb = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"))
    programs = os.path.dirname(os.path.realpath(initdb))
    with tempfile.TemporaryDirectory() as folder:
        as_user = []
        if os.geteuid() == 0:  # which PostgreSQL refuses to run as
            shutil.chown(folder, "nobody")
            as_user = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
        create = [f"{programs}/initdb", "-D", folder, "-U", "site", "-A", "trust", "--no-sync"]
        subprocess.run([*as_user, *create], cwd=folder, check=True, capture_output=True)
        port = reserved_port()
        address = ["-h", "127.0.0.1", "-p", str(port)]
        start = [f"{programs}/postgres", "-D", folder, *address, "-k", "", "-F"]
        with service([*as_user, *start], port, folder):
            give_up = time.monotonic() + 30
            while subprocess.call([f"{programs}/pg_isready", "-q", "-U", "site", *address]):
                assert time.monotonic() < give_up
                time.sleep(0.05)
            yield port
