"""What is sent to a node for one run, and which transport can carry it."""

from typing import Any, Literal, cast

from astromesh_adk._agent.call import Call
from astromesh_adk._agent.definition import python_tools
from astromesh_adk._app_tools.tree import agents_under, members_of
from astromesh_adk._core.json import encode
from astromesh_adk._remote.gate import could_be_yes
from astromesh_adk._tools.tool import is_withheld
from astromesh_adk.exceptions import ConfigurationError
from astromesh_node_api import models
from astromesh_node_api.api.agents import open_socket, run_agent
from astromesh_node_api.types import Operation

MAX_FRAME_BYTES = 16 * 2**20  # the node closes the socket on a larger one


def run_operation(call: Call) -> Operation[models.RunReply]:
    body = models.AgentRunRequest(
        query=call.query,
        session_id=call.session_id,
        context=cast("dict[str, Any] | None", call.context),
        connections=call.connections,
        origen=_origen(call),
    )
    return run_agent.build(call.agent.name, body=body)


def socket_operation(call: Call) -> Operation[Any]:
    return open_socket.build(call.agent.name, session_id=call.session_id)


def check_via(call: Call) -> None:
    """Refuses a stream that no transport allowed by its `via` can carry."""
    if call.via == "http" and call.attachments:
        raise ConfigurationError(
            "A node takes attachments only on its WebSocket, and via='http' rules that out"
        )
    if call.via == "websocket" or call.attachments:
        socket_frame(call)


def socket_frame(call: Call) -> bytes | None:
    """Returns the frame that starts the run, or None if the call has to go over HTTP.

    Raises:
        ConfigurationError: The call needs both transports, or one that `via` rules out.
    """
    if not call.attachments and call.via == "http":
        return None
    if unsendable := sent_only_over_http(call):
        require_http(call, f"The node's WebSocket cannot carry {unsendable}")
        return None
    frame = encode(models.SocketQuery(query=call.content, origen=_origen(call)))
    if len(frame) > MAX_FRAME_BYTES:
        require_http(
            call,
            f"The message is {len(frame):,} bytes as sent, and the node's WebSocket takes "
            f"{MAX_FRAME_BYTES:,} at most",
        )
        return None
    return frame


def is_refused_for_a_chain(call: Call) -> bool:
    return bool(sent_only_over_http(call) or call.attachments or call.via == "websocket")


def check_for_chain(call: Call) -> None:
    """Refuses what an agent with a chain would lose."""
    agent = f"The agent {call.agent.name!r} has a chain"
    if ignored := sent_only_over_http(call):
        raise ConfigurationError(f"{agent}, and the node runs a chain without {ignored}")
    require_http(call, f"{agent}, which the node's WebSocket does not run")


def require_http(call: Call, reason: str) -> None:
    if call.attachments:
        raise ConfigurationError(f"{reason}, and attachments cannot be sent over HTTP instead")
    if call.via == "websocket":
        raise ConfigurationError(f"{reason}. Leave out via='websocket' to use HTTP.")


def speaks_as_human(call: Call) -> bool:
    """Returns whether the node is told that a person wrote the query.

    A node refuses every proposal in an agent's turn. So a team's member, or a sub-agent with
    Python tools that are only proposed, goes as the person for whom it works. Such a run has a
    session of its own, and text that the node's gate could take for a yes never goes that way.
    """
    if call.origin == "human" or call.parent is None:
        return call.origin == "human"
    root = call.parent
    while root.parent:
        root = root.parent
    tools = (tool for agent in agents_under([call.agent]) for tool in python_tools(agent).values())
    may_propose = bool(members_of(call.parent.agent)) or any(map(is_withheld, tools))
    return may_propose and root.origin == "human" and not could_be_yes(call.query)


def _origen(call: Call) -> Literal["humano", "agente"]:
    return "humano" if speaks_as_human(call) else "agente"


def sent_only_over_http(call: Call) -> str:
    names = ["context"] if call.context else []
    if call.connections:
        names.append(f"connections ({', '.join(call.connections)})")
    return " or ".join(names)
