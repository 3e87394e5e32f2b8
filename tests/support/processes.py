import contextlib
import os
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def run_python(code, *arguments, **environment):
    """Runs a script in which any warning is an error, and gives its output."""
    done = subprocess.run(
        [sys.executable, "-Werror", "-c", textwrap.dedent(code), *map(str, arguments)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=90,
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout.strip()


@contextlib.contextmanager
def service(command, port, cwd=None, seconds=30, **environment):
    """Runs a server, from when it listens on `port`."""
    command = list(map(str, command))
    with subprocess.Popen(command, cwd=cwd, env=os.environ | environment) as process:
        try:
            for _ in range(seconds * 50):
                assert process.poll() is None
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.02)
            yield f"http://127.0.0.1:{port}"
        finally:
            exit_code = process.poll()
            process.terminate()
            assert exit_code is None, f"{command} exited with {exit_code}"
