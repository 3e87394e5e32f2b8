"""Installs a release of the node in an environment of its own."""

import fcntl
import subprocess
import sys
from pathlib import Path

from scripts.trees import ROOT

# The node's optional parts that the contract tests use.
OPTIONAL = ("faiss-cpu", "redis")


def node_python(version: str) -> Path:
    """The interpreter of a cached environment that has `astromesh==version`."""
    return environment(f"astromesh-{version}", f"astromesh=={version}", *OPTIONAL)


def environment(name: str, *requirements: str) -> Path:
    """The interpreter of a cached Python 3.12 environment that has these requirements."""
    folder = ROOT / ".tox" / "peers" / name
    python = folder / "bin" / "python"
    uv = [sys.executable, "-m", "uv", "--quiet"]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # parallel test workers all ask at once
        if not python.exists():
            subprocess.run([*uv, "venv", "--clear", "--python=3.12", folder], cwd=ROOT, check=True)
        install = ["pip", "install", "--compile-bytecode", f"--python={python}", *requirements]
        subprocess.run([*uv, *install], cwd=ROOT, check=True)
    return python
