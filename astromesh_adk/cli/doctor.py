"""`doctor`: checks the way to a node, and whether it runs the agents as files define them."""

import argparse
import importlib.resources
import json

from astromesh_adk._agent.targets import endpoint_in_effect, require_endpoint
from astromesh_adk._client.client_sync import NodeClient
from astromesh_adk._client.description import differences, outline
from astromesh_adk._core.ids import new_id
from astromesh_adk.agents import Agent
from astromesh_adk.cli.deploy import Given, plan, read_files, show_diff
from astromesh_adk.cli.targets import use_node
from astromesh_adk.cli.terminal import as_line
from astromesh_adk.exceptions import AgentNotFoundError, RemoteError
from astromesh_node_api.api.system import get_description


def doctor(options: argparse.Namespace) -> int:
    # A file may call connect(), so it is read before the node is chosen.
    given = read_files(options) if options.files else None
    use_node(options, required=given is None)
    if given is not None and not endpoint_in_effect():  # the files bind each agent to its node
        return 0 if _compare_agents(given, options) else 1
    client = NodeClient(timeout=options.timeout)
    endpoint = require_endpoint()
    has_key = endpoint.headers or endpoint.rotating_key
    check = "reachable"
    try:
        version = client.health().version
        _report("ok", check)
        check = "key accepted"
        client.agents.list()  # a gateway may leave the health route open
        _report("ok", check if has_key else "no key is needed")
        _report("ok", f"version {version}")
    except RemoteError as error:
        if check == "reachable" and error.status in (401, 403):
            _report("ok", check)
            check = "key accepted"
        _report("FAIL", f"{check}: {error}")
        return 1
    problem = _socket_problem(options.timeout)
    _report("FAIL" if problem else "ok", f"WebSocket: {problem}" if problem else "WebSocket")
    _compare_api(client)
    in_step = given is None or _compare_agents(given, options)
    return 0 if in_step and not problem else 1


def _compare_agents(given: list[Given], options: argparse.Namespace) -> bool:
    """Reports each agent that has drifted from its file, and returns whether none has."""
    if not given:
        _report("FAIL", "the files do not pass the check")
        return False
    changes = [change for _, change in plan(given, options)]
    for change in changes:
        if change.outcome == "unchanged":
            _report("ok", f"{change.name} is deployed as defined")
        elif change.outcome == "created":
            _report("FAIL", f"{change.name} is not on the node")
        else:
            _report("FAIL", f"{change.name} has drifted (- on the node, + as defined)")
            show_diff(change)
    return all(change.outcome == "unchanged" for change in changes)


def _socket_problem(timeout: float) -> RemoteError | None:
    """Asks for an agent that cannot exist: the node's refusal proves the way, and runs nothing."""
    try:
        list(Agent(f"doctor-{new_id()}").stream_sync("", timeout=timeout, via="websocket"))
    except RemoteError as error:
        return None if isinstance(error, AgentNotFoundError) and error.status is None else error
    return None


def _compare_api(client: NodeClient) -> None:
    ours = json.loads(
        (importlib.resources.files("astromesh_node_api") / "outline.json").read_bytes()
    )
    try:
        changes = differences(ours, outline(client.send(get_description.build())))
    except (RemoteError, LookupError, TypeError, AttributeError) as error:
        _report("note", f"the node's API description could not be read: {error}")
        return
    if not changes:
        _report("ok", f"API: the same {len(ours)} operations as this client")
    for change in changes:
        _report("note", f"API on this node: {change}")


def _report(verdict: str, text: str) -> None:
    print(f"{verdict:<5}{as_line(text)}", flush=True)
