"""Compares checked manifests with what a node has, and makes them live."""

import contextlib
from collections.abc import Sequence
from typing import TypeVar

import attrs

from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.shapes import Problem
from astromesh_adk._http.encoding import request_target
from astromesh_adk._http.secrets import restore_secrets, secrets_in
from astromesh_adk._http.transport_async import send
from astromesh_adk._manifests import chains, references
from astromesh_adk._manifests.changes import Change
from astromesh_adk._manifests.check import CheckedManifest
from astromesh_adk._manifests.sources import Manifest, part
from astromesh_adk.exceptions import AgentNotFoundError, ConfigurationError, RemoteError
from astromesh_node_api import models
from astromesh_node_api.api.agents import (
    create_agent,
    delete_agent,
    deploy_agent,
    get_agent,
    list_agents,
)
from astromesh_node_api.api.workflows import list_workflows
from astromesh_node_api.types import Operation

T = TypeVar("T")

_CHAINS_LOAD_AT_START = (
    "cannot be added or changed on a running node. Store the manifest with agents.create(), then "
    "restart the node."
)


class Deployer:
    def __init__(self, endpoint: Endpoint, timeout: float | None) -> None:
        self._endpoint = endpoint
        self._timeout = timeout

    async def apply(self, manifest: CheckedManifest) -> models.AgentStatus:
        [change] = await self.plan([manifest])
        return await self.carry_out(change)

    async def plan(
        self, manifests: Sequence[CheckedManifest], *, going_live: bool = True
    ) -> list[Change]:
        """Returns a change for each agent, sub-agents first. It only reads from the node.

        Raises:
            ConfigurationError: The manifests do not fit with each other, or with those on the node.
        """
        references.in_deploy_order(manifests, {})  # what is wrong in itself needs no request
        statuses = await self._statuses()
        # A new chain also deepens every chain that leads to its agent, and only a draft has one.
        new_chain = not going_live and any(chains.links(each.content) for each in manifests)
        stored = await self._stored(manifests, statuses, everyone=new_chain)
        known = {*statuses, *(manifest.name for manifest in manifests)}
        changes = []
        for manifest in references.in_deploy_order(manifests, stored):
            new, earlier = manifest.content, stored.get(manifest.name)
            # A draft may wait for its sub-agents, but a missing link keeps the node from starting.
            named = chains.links(new) | (references.sub_agents(new) if going_live else {})
            manifest.refuse(references.missing_agents(named, known))
            if going_live and chains.links(new) and not await self._has_chain(manifest, earlier):
                manifest.refuse([Problem("spec.chain", _CHAINS_LOAD_AT_START)])
            new = restore_secrets(new, earlier)
            changes.append(Change(manifest.name, new, earlier, statuses.get(manifest.name)))
        return changes

    async def carry_out(self, change: Change) -> models.AgentStatus:
        """Makes the new manifest live. If it does not build, the earlier one is put back."""
        # Unlike an update, a create leaves the running version in place until the deploy.
        await self._send(create_agent.build(body=change.new))
        # An error from the build may quote the manifest.
        secrets = (
            *self._endpoint.fixed_secrets,
            *secrets_in([change.new, change.earlier]).values(),
        )
        masking = Deployer(attrs.evolve(self._endpoint, fixed_secrets=secrets), self._timeout)
        try:
            return await masking._send(deploy_agent.build(change.name))
        except RemoteError as error:
            try:
                await masking._put_back(change)
            except RemoteError as second:
                error.add_note(f"The earlier manifest could not be put back: {second}")
            raise

    async def delete(self, name: str) -> models.NamedStatus:
        """Removes an agent, unless a chain names it."""
        operation = delete_agent.build(name)
        request_target(operation)  # refuses a bad name before anything is read
        stored = await self._stored([], await self._statuses(), everyone=True)
        heads = [head for head in stored if name in chains.links(stored[head]).values()]
        if name in stored and (heads := sorted(set(heads) - {name})):
            raise ConfigurationError(
                f"{name!r} is in the chain of {', '.join(map(repr, heads))}. A node can neither "
                "start nor deploy while a chain names a missing agent, so change or delete those "
                "agents first."
            )
        return await self._send(operation)

    async def _has_chain(self, manifest: CheckedManifest, earlier: Manifest | None) -> bool:
        """Returns whether the node loaded this chain as it started."""
        if part(manifest.content, dict, "spec", "chain") != part(earlier, dict, "spec", "chain"):
            return False
        return f"__chain__{manifest.name}" in (await self._send(list_workflows.build())).workflows

    async def _statuses(self) -> dict[str, str]:
        listed = (await self._send(list_agents.build())).agents
        return {agent.name: agent.status for agent in listed}

    async def _stored(
        self, manifests: Sequence[CheckedManifest], statuses: dict[str, str], everyone: bool
    ) -> dict[str, Manifest]:
        """Returns the node's manifests of these agents, and of all that they lead to."""
        new = {manifest.name: manifest.content for manifest in manifests}
        stored: dict[str, Manifest] = {}
        waiting = [*new, *(statuses if everyone else ())]
        while waiting:
            name = waiting.pop()
            if name in statuses and name not in stored:
                # It may have been deleted since, and a node lists names that no URL can hold.
                with contextlib.suppress(AgentNotFoundError, ConfigurationError):
                    stored[name] = await self._send(get_agent.build(name))
                    waiting += [] if name in new else references.named_agents(stored[name])
            waiting += references.named_agents(new.pop(name, {}))
        return stored

    async def _put_back(self, change: Change) -> None:
        if change.earlier is None:
            await self._send(delete_agent.build(change.name))
            return
        await self._send(create_agent.build(body=change.earlier))
        if change.status == "deployed":
            await self._send(deploy_agent.build(change.name))

    async def _send(self, operation: Operation[T]) -> T:
        return await send(self._endpoint, operation, self._timeout)
