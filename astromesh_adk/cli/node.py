"""`node`: a real node and a scripted model that keep running, for development."""

import argparse
import contextlib
import json
import re
import signal
from typing import Any

from astromesh_adk.exceptions import ConfigurationError, RemoteUnavailableError
from astromesh_adk.testing import local_node, scripted_model

_HELD_BY_THE_NODE = "Quedó registrado para aprobación"
_DECIDED_CALL = re.compile(r"^- (.* was (?:approved|rejected), .*)", re.MULTILINE)


def node(options: argparse.Namespace) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that its folder is removed
    try:
        model = options.resources.enter_context(scripted_model(_script, port=options.model_port))
    except (OSError, OverflowError) as error:
        raise ConfigurationError(
            f"the model cannot listen on port {options.model_port} ({error}): choose another "
            "with --model-port"
        ) from None
    running = options.resources.enter_context(local_node(port=options.port))
    print(f"The node is at {running.url}")
    print(f"The scripted model is at {model.url}")
    print("Press Ctrl-C to stop them.", flush=True)
    raise RemoteUnavailableError(running._wait())


def _script(messages: list[dict[str, Any]]) -> str:
    """Returns the user's own commands, after a default answer that a person can read."""
    said = {message["role"]: str(message["content"]) for message in messages}  # the last of each
    commands = f"{said.get('system', '')}\n{said['user']}"
    if messages[-1]["role"] == "tool" and messages[-2]["role"] != "tool":
        if _HELD_BY_THE_NODE in said["tool"]:
            return f"/say That call waits for your approval.\n{commands}"
        with contextlib.suppress(ValueError, LookupError, TypeError):
            wrapped = json.loads(said["tool"])
            if wrapped["success"] and "\n" not in (data := str(wrapped["data"])):
                return f"/say The tool said: {data}\n{commands}"
    if decided := _DECIDED_CALL.findall(said["user"]):
        return f"/say {decided[-1]}\n{commands}"
    return commands
