# Generated from agents_async.py by scripts/make_sync.py. Do not edit.
import builtins
from collections.abc import Mapping, Sequence
from typing import Any

from astromesh_adk._agent.call import Origin, new_call
from astromesh_adk._agent.definition import Definition
from astromesh_adk._client.resource_sync import Resource
from astromesh_adk._core.results import RunResult
from astromesh_adk._http.secrets import hide_secrets
from astromesh_adk._manifests.check import check_manifest
from astromesh_adk._manifests.deploy_sync import Deployer
from astromesh_adk._manifests.sources import Manifest, ManifestSource
from astromesh_adk._run.execute_sync import execute
from astromesh_adk.exceptions import ConfigurationError
from astromesh_node_api import models
from astromesh_node_api.api.agents import (
    create_agent,
    deploy_agent,
    get_agent,
    get_chain,
    list_agents,
    pause_agent,
    update_agent,
)


class Agents(Resource):
    """The node's agents. A manifest is a mapping, or the path of a YAML file.

    `create`, `update` and `apply` check it first, and raise `ConfigurationError` for whatever the
    node would ignore, misread or fail on. `unchecked` names the paths, such as "spec.new_key", to
    send as they are, for a node that is newer than this client.

    Each method raises what `NodeClient.send` does, and `AgentNotFoundError` for an unknown name.
    """

    def list(self) -> builtins.list[models.AgentSummary]:
        """Returns every agent, with its status and any build error."""
        return (self._send(list_agents.build())).agents

    def get(self, name: str) -> Manifest:
        """Returns the manifest, with placeholders for its secrets, which `apply` restores."""
        return hide_secrets(self._send(get_agent.build(name)))

    def create(
        self, manifest: ManifestSource, *, unchecked: Sequence[str] = ()
    ) -> models.NamedStatus:
        """Stores a draft, replacing any manifest of that name. It needs `deploy` to run."""
        checked = check_manifest(manifest, unchecked)
        [change] = self._deployer().plan([checked], going_live=False)
        return self._send(create_agent.build(body=change.new))

    def update(
        self, name: str, manifest: ManifestSource, *, unchecked: Sequence[str] = ()
    ) -> models.AgentStatus:
        """Replaces the manifest and takes the agent offline until `deploy`; `apply` does not."""
        checked = check_manifest(manifest, unchecked)
        if checked.name != name:
            raise ConfigurationError(f"the manifest is named {checked.name!r}, not {name!r}")
        [change] = self._deployer().plan([checked], going_live=False)
        return self._send(update_agent.build(name, body=change.new))

    def deploy(self, name: str) -> models.AgentStatus:
        """Builds the stored manifest and makes it live."""
        return self._send(deploy_agent.build(name))

    def pause(self, name: str) -> models.AgentStatus:
        """Takes a deployed agent offline."""
        return self._send(pause_agent.build(name))

    def delete(self, name: str) -> models.NamedStatus:
        """Removes the agent, and its file on the node. An agent that a chain names is refused."""
        return self._deployer().delete(name)

    def chain(self, name: str) -> models.ChainGraph:
        """Returns the agents that run after this one. Without a chain, the node answers 404."""
        return self._send(get_chain.build(name))

    def run(
        self,
        name: str,
        query: str,
        session_id: str | None = None,
        context: Mapping[str, Any] | None = None,
        *,
        connections: Mapping[str, Mapping[str, Any]] | None = None,
        origin: Origin | None = None,
    ) -> RunResult:
        """Runs an agent, as `Agent.run` does. `connections` are credentials for its tools."""
        agent = Definition(name)
        agent._bound = self._endpoint
        call = new_call(
            agent,
            query,
            session_id=session_id,
            context=context,
            options={"timeout": self._timeout, "origin": origin, "connections": connections},
        )
        return execute(call)

    def apply(
        self, manifest: ManifestSource, *, unchecked: Sequence[str] = ()
    ) -> models.AgentStatus:
        """Creates or replaces an agent and makes it live, with no time offline.

        If the new manifest does not build, the earlier one is put back: a live one keeps serving,
        and a paused one becomes a draft.
        A new or changed `spec.chain` is refused, because a node loads chains only as it starts.
        """
        return self._deployer().apply(check_manifest(manifest, unchecked))

    def _deployer(self) -> Deployer:
        return Deployer(self._endpoint, self._timeout)
