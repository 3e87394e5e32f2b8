import builtins
import contextlib
from collections.abc import Mapping
from typing import Any

from astromesh_adk._agent.call import Origin, new_call
from astromesh_adk._agent.definition import Definition
from astromesh_adk._client.resource_async import Resource
from astromesh_adk._core.results import RunResult
from astromesh_adk._http.secrets import hide_secrets, restore_secrets
from astromesh_adk._manifests.sources import Manifest, ManifestSource, read_agent_manifest
from astromesh_adk._run.execute_async import execute
from astromesh_adk.exceptions import AgentNotFoundError, ConfigurationError, RemoteError
from astromesh_node_api import models
from astromesh_node_api.api.agents import (
    create_agent,
    delete_agent,
    deploy_agent,
    get_agent,
    get_chain,
    list_agents,
    pause_agent,
    update_agent,
)


class Agents(Resource):
    """The node's agents. A manifest is a mapping, or the path of a YAML file.

    Each method raises what `NodeClient.send` does, and `AgentNotFoundError` for an unknown name.
    """

    async def list(self) -> builtins.list[models.AgentSummary]:
        """Every agent, with its status and any build error."""
        return (await self._send(list_agents.build())).agents

    async def get(self, name: str) -> Manifest:
        """The manifest, with placeholders for its secrets. `update` and `apply` restore them."""
        return hide_secrets(await self._send(get_agent.build(name)))

    async def create(self, manifest: ManifestSource) -> models.NamedStatus:
        """Stores a draft, replacing any manifest of that name. It needs `deploy` to run."""
        _, new, _ = await self._with_stored(manifest)
        return await self._send(create_agent.build(body=new))

    async def update(self, name: str, manifest: ManifestSource) -> models.AgentStatus:
        """Replaces the manifest and takes the agent offline until `deploy`; `apply` does not."""
        own_name, new, _ = await self._with_stored(manifest)
        if own_name != name:
            raise ConfigurationError(f"the manifest is named {own_name!r}, not {name!r}")
        return await self._send(update_agent.build(name, body=new))

    async def deploy(self, name: str) -> models.AgentStatus:
        """Builds the stored manifest and makes it live."""
        return await self._send(deploy_agent.build(name))

    async def pause(self, name: str) -> models.AgentStatus:
        """Takes a deployed agent offline."""
        return await self._send(pause_agent.build(name))

    async def delete(self, name: str) -> models.NamedStatus:
        """Removes the agent, and its file on the node."""
        return await self._send(delete_agent.build(name))

    async def chain(self, name: str) -> models.ChainGraph:
        """The agents that run after this one. Without a chain, the node answers 404."""
        return await self._send(get_chain.build(name))

    async def run(
        self,
        name: str,
        query: str,
        session_id: str | None = None,
        context: Mapping[str, Any] | None = None,
        *,
        connections: Mapping[str, Mapping[str, Any]] | None = None,
        origin: Origin | None = None,
    ) -> RunResult:
        """As `Agent.run`. `connections` are credentials for this run's tools, by connection."""
        agent = Definition(name)
        agent._bound = self._endpoint
        call = new_call(
            agent,
            query,
            session_id=session_id,
            context=context,
            options={"timeout": self._timeout, "origin": origin, "connections": connections},
        )
        return await execute(call)

    async def apply(self, manifest: ManifestSource) -> models.AgentStatus:
        """Creates or replaces an agent and makes it live, with no time offline.

        If the new manifest does not build, the earlier one is put back: a live one keeps serving,
        and a paused one becomes a draft.
        A new or changed `spec.chain` is refused, because a node loads chains only as it starts.
        """
        name, new, earlier = await self._with_stored(manifest)
        if _chain_of(new) and _chain_of(new) != _chain_of(earlier):
            raise ConfigurationError(
                f"A running node cannot add or change the chain of {name!r}: store the "
                "manifest with agents.create(), then restart the node."
            )
        was_live = earlier and any(
            agent.name == name and agent.status == "deployed" for agent in await self.list()
        )
        # Unlike an update, a create leaves the running version in place until the deploy.
        await self._send(create_agent.build(body=new))
        try:
            return await self.deploy(name)
        except RemoteError as error:
            try:
                await self._put_back(name, earlier, bool(was_live))
            except RemoteError as second:
                error.add_note(f"The earlier manifest could not be put back: {second}")
            raise

    async def _with_stored(self, source: ManifestSource) -> tuple[str, Manifest, Manifest | None]:
        name, manifest = read_agent_manifest(source)
        stored = None
        with contextlib.suppress(AgentNotFoundError):
            stored = await self._send(get_agent.build(name))
        return name, restore_secrets(manifest, stored), stored

    async def _put_back(self, name: str, earlier: Manifest | None, was_live: bool) -> None:
        if earlier is None:
            await self.delete(name)
            return
        await self._send(create_agent.build(body=earlier))
        if was_live:
            await self.deploy(name)


def _chain_of(manifest: Manifest | None) -> Any:
    match manifest:
        case {"spec": {"chain": chain}}:
            return chain
    return None
