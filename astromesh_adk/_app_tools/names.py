"""The names on which a deployed manifest, a run and the tool endpoint have to agree."""

import ipaddress
import re
from urllib.parse import urlsplit

# The `name` of the manifest's `api` entry. A node shows its model `app_<operation>`.
API_NAME = "app"
API_PREFIX = f"{API_NAME}_"
# The one function that a node shows its model for a private address.
PRIVATE_FUNCTION = "http_post"
# The node's `http` integration always sends this header, so `api` entries use it too.
CREDENTIAL_HEADER = "X-Api-Key"
# A run adds this to the tools' address. A node joins a model's path to it with no slash, so
# without it, a path such as ".example.com" would send the credential to another host.
CALL_PATH = "/call"
# The status of a tool's answer. A login page or a catch-all route at a wrong address sends a 200,
# which must not pass for one.
ANSWERED = 203
# The status when a worker cannot make the tool's `ctx`, which fails the run.
NO_CONTEXT = 424

_PRIVATE_SUFFIXES = (".local", ".localhost", ".internal", ".svc")


def connection_name(agent_name: str) -> str:
    """Each agent has a connection of its own, whose credential opens only that agent's tools."""
    return f"app_tools:{agent_name}"


def operation_name(tool_name: str) -> str:
    """Returns the tool's name in the form that a node demands of an `api` operation."""
    name = re.sub(r"[^a-z0-9_]", "_", tool_name.lower())
    return (name if name[0].isalpha() else f"t{name}")[: 64 - len(API_PREFIX)]


def tool_path(tool_name: str) -> str:
    """Returns the path to which the node POSTs the arguments, as one JSON object."""
    return f"/{tool_name}"


def is_public(url: str) -> bool:
    """Returns whether a node would call this address from an `api` tool, judging by its name."""
    host = (urlsplit(url).hostname or "").rstrip(".")
    try:
        return ipaddress.ip_address(host).is_global
    except ValueError:
        return "." in host and not host.endswith(_PRIVATE_SUFFIXES)
