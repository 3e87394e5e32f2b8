# Generated from lookups_async.py by scripts/make_sync.py. Do not edit.
"""The namespaces that only read."""

import builtins
from typing import Any

from astromesh_adk._client.resource_sync import Resource
from astromesh_node_api import models
from astromesh_node_api.api.catalog import (
    get_integration,
    get_template,
    list_builtin_tools,
    list_integrations,
    list_templates,
    list_tools,
)
from astromesh_node_api.api.mesh import get_mesh_state
from astromesh_node_api.api.observability import get_trace, list_traces
from astromesh_node_api.api.system import get_status, run_doctor


class Traces(Resource):
    """Recent runs' traces, as the plain dicts that `RunResult.trace` holds.

    Each method raises what `NodeClient.send` does.
    """

    def list(self, *, agent: str | None = None, limit: int = 20) -> builtins.list[dict[str, Any]]:
        """Returns the newest traces: 100 at most."""
        return (self._send(list_traces.build(agent=agent, limit=limit))).traces

    def get(self, trace_id: str) -> dict[str, Any]:
        """Returns one trace."""
        return self._send(get_trace.build(trace_id))


class Tools(Resource):
    """The tools that a manifest can name.

    Each method raises what `NodeClient.send` does.
    """

    def list(self) -> builtins.list[models.ToolSummary]:
        """Returns built-in tools and integrations' actions."""
        return (self._send(list_tools.build())).tools

    def builtin(self) -> builtins.list[models.ToolSummary]:
        """Returns built-in tools, with their parameters."""
        return (self._send(list_builtin_tools.build())).tools


class Integrations(Resource):
    """The services that the node can call.

    Each method raises what `NodeClient.send` does.
    """

    def list(self) -> builtins.list[models.Integration]:
        """Returns every integration, without its actions."""
        return (self._send(list_integrations.build())).integrations

    def get(self, slug: str) -> models.Integration:
        """Returns one integration, with its actions."""
        return self._send(get_integration.build(slug))


class Templates(Resource):
    """Ready-made agents.

    Each method raises what `NodeClient.send` does.
    """

    def list(self) -> builtins.list[models.Template]:
        """Returns every template, without its variables and manifest."""
        return self._send(list_templates.build())

    def get(self, name: str) -> models.Template:
        """Returns one template, whole."""
        return self._send(get_template.build(name))


class Mesh(Resource):
    """The cluster that the node belongs to.

    Each method raises what `NodeClient.send` does.
    """

    def state(self) -> models.MeshState:
        """Returns its nodes and leader. A node outside a mesh answers 503."""
        return self._send(get_mesh_state.build())


class System(Resource):
    """The node's process.

    Each method raises what `NodeClient.send` does.
    """

    def status(self) -> models.StatusResponse:
        """Returns its version, uptime and number of agents, drafts included."""
        return self._send(get_status.build())

    def doctor(self) -> models.DoctorResponse:
        """Returns its own checks, which do not cover every agent's model."""
        return self._send(run_doctor.build())
