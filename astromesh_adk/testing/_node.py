"""A real node in a child process."""

import contextlib
import functools
import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from astromesh_adk._core.checks import path_segment
from astromesh_adk._core.extras import missing_extra
from astromesh_adk.exceptions import ConfigurationError, RemoteUnavailableError
from astromesh_adk.testing._model import ScriptedModel, scripted_model

_START_SECONDS = 60
_DEFAULT_AGENTS: dict[str, Any] = {
    "echo": {},
    "clock": {"tools": [{"type": "builtin", "name": "datetime_now"}]},
}
# The node ends when its standard input does, so it cannot outlive a parent that is killed.
_SERVE = """
import os, sys, threading
from uvicorn.main import main
threading.Thread(target=lambda: (os.read(0, 1), os._exit(0)), daemon=True).start()
main(["astromesh.api.main:app", "--host=127.0.0.1", "--port", sys.argv[1], "--no-access-log"])
"""


@attrs.frozen
class LocalNode:
    """A running node, which `local_node` yields.

    Attributes:
        url: The node's base URL.
        model: The scripted model behind its agents.
    """

    url: str
    model: ScriptedModel
    _wait: Callable[[], str] = attrs.field(repr=False, eq=False)


@contextlib.contextmanager
def local_node(
    agents: Mapping[str, Mapping[str, Any]] | None = None,
    *,
    files: Mapping[str, Any] | None = None,
    env: Mapping[str, str] | None = None,
    python: str | os.PathLike[str] | None = None,
    port: int = 0,
) -> Iterator[LocalNode]:
    """Runs a real node on loopback, with a temporary config and `scripted_model`.

    Args:
        agents: Each agent's `spec`, by name; one with no `model` gets the scripted one, priced as
            gpt-4o-mini. By default there are `echo`, and `clock`, which has a tool.
        files: More of the config folder: each file's content by path. `$MODEL_URL` in a value
            stands for the scripted model's endpoint.
        env: More environment variables for the node.
        python: An interpreter that has the node. By default `ASTROMESH_NODE_PYTHON`, or this one.
        port: The node's port. By default it takes a free one.

    Raises:
        ConfigurationError: The `node` extra, which needs Python 3.12, is not installed, or
            `python` or `port` is not valid.
        RemoteUnavailableError: The node did not start. The message ends with its log.
    """
    if not 0 <= port < 2**16:  # the node would take the remainder
        raise ConfigurationError(f"A port is between 0 and 65535, not {port}.")
    python = python or os.environ.get("ASTROMESH_NODE_PYTHON")
    if python and not os.path.isfile(python):
        raise ConfigurationError(f"The node's interpreter must be a file, and {python} is not.")
    if not python and importlib.util.find_spec("astromesh") is None:
        if sys.version_info < (3, 12):
            raise ConfigurationError(
                "The node needs Python 3.12 or later. Use that, or set ASTROMESH_NODE_PYTHON to "
                "an interpreter that has the package astromesh."
            )
        raise missing_extra("node", "A local node")
    with tempfile.TemporaryDirectory(prefix="astromesh-") as folder, scripted_model() as model:
        # The node's RAG routes look in ./config, whatever ASTROMESH_CONFIG_DIR says.
        config, log = Path(folder, "config"), Path(folder, "node.log")
        manifests = _manifests(_DEFAULT_AGENTS if agents is None else agents)
        _write_config(config, manifests | dict(files or {}), model.url)
        with (
            log.open("wb") as output,
            subprocess.Popen(
                [os.path.abspath(python or sys.executable), "-c", _SERVE, str(port)],
                cwd=folder,
                env=_environment(config) | dict(env or {}),
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
            ) as process,
        ):
            try:
                url = _wait_for_url(process, log)
                yield LocalNode(url, model, functools.partial(_wait_for_exit, process, log))
            finally:
                process.kill()


def _manifests(agents: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    model = {
        "provider": "openai_compat",
        "model": "gpt-4o-mini",
        "endpoint": "$MODEL_URL",
        "api_key": "not-needed",
    }
    return {
        f"agents/{path_segment(name, 'name')}.agent.yaml": {
            "apiVersion": "astromesh/v1",
            "kind": "Agent",
            "metadata": {"name": name},
            "spec": {"model": {"primary": model}, **spec},
        }
        for name, spec in agents.items()
    }


def _write_config(config: Path, files: Mapping[str, Any], model_url: str) -> None:
    (config / "agents").mkdir(parents=True)
    for name, content in files.items():
        (config / name).parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(content, ensure_ascii=False)  # JSON is YAML
        (config / name).write_text(text.replace("$MODEL_URL", model_url), encoding="utf-8")


def _environment(config: Path) -> dict[str, str]:
    ours = re.compile(r"ASTROMESH_|UVICORN_|WEB_CONCURRENCY")
    inherited = {name: value for name, value in os.environ.items() if not ours.match(name)}
    return inherited | {
        "ASTROMESH_CONFIG_DIR": str(config),
        "PYTHONUTF8": "1",
        "no_proxy": f"127.0.0.1,{os.environ.get('no_proxy') or os.environ.get('NO_PROXY', '')}",
    }


def _wait_for_url(process: subprocess.Popen[bytes], log: Path) -> str:
    give_up = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < give_up:
        if found := re.search(rb"running on (http://127\.0\.0\.1:\d+) ", log.read_bytes()):
            return found[1].decode()
        time.sleep(0.02)
    raise RemoteUnavailableError(f"The node did not start:\n{_end_of(log)}")


def _wait_for_exit(process: subprocess.Popen[bytes], log: Path) -> str:
    return f"The node has stopped, with status {process.wait()}:\n{_end_of(log)}"


def _end_of(log: Path) -> str:
    return log.read_bytes()[-2000:].decode(errors="replace")
