import builtins
from collections.abc import Mapping, Sequence
from typing import Any

from astromesh_adk._client.resource_async import Resource
from astromesh_adk._concurrency.tasks_asyncio import restores_context, sleep, within
from astromesh_adk._core.checks import check_timeout
from astromesh_adk._core.deadline import DEFAULT_TIMEOUT, Deadline
from astromesh_adk._http.transport_async import fetch
from astromesh_adk._manifests.check import check_manifest
from astromesh_adk._manifests.deploy_async import Deployer
from astromesh_adk._manifests.sources import ManifestSource, read_manifest
from astromesh_adk.exceptions import ConfigurationError
from astromesh_node_api import models
from astromesh_node_api.api.workflows import (
    approve_run,
    get_run,
    get_workflow,
    list_approvals,
    list_workflows,
    register_workflow,
    reject_run,
    resume_run,
    run_workflow,
)

_UNFINISHED = ("running", "suspended")


class Workflows(Resource):
    """Workflows and their runs. A failed run is a `status`, not an exception.

    Each method raises what `NodeClient.send` does.
    """

    async def list(self) -> builtins.list[str]:
        """Returns the workflows' names, without those that the node makes for chains."""
        names = (await self._send(list_workflows.build())).workflows
        return [name for name in names if not name.startswith("__chain__")]

    async def get(self, name: str) -> models.Workflow:
        """Returns a workflow's definition."""
        return await self._send(get_workflow.build(name))

    async def run(
        self, name: str, query: str | None = None, *, trigger: Mapping[str, Any] | None = None
    ) -> models.WorkflowOutcome:
        """Runs until the end or the first gate. The steps see `query` as `trigger.query`."""
        # The node would drop a query that stands beside a trigger.
        merged = {**(trigger or {}), **({} if query is None else {"query": query})}
        body = models.WorkflowRunRequest(trigger=merged)
        return await self._send(run_workflow.build(name, body=body))

    async def get_run(self, run_id: str) -> models.WorkflowRun:
        """Returns a run's state."""
        return await self._send(get_run.build(run_id))

    @restores_context
    async def wait(
        self, run_id: str, *, timeout: float | None = DEFAULT_TIMEOUT
    ) -> models.WorkflowRun:
        """Polls until the run is neither running nor suspended, or raises `RemoteTimeoutError`."""
        deadline = Deadline(check_timeout(timeout), self._endpoint.url)
        pause = 0.05
        async with within(deadline):
            while True:
                run = await fetch(self._endpoint, get_run.build(run_id), deadline)
                if run.status not in _UNFINISHED:
                    return run
                await sleep(pause)
                pause = min(pause * 2, 2.0)

    async def approvals(self, approver: str | None = None) -> builtins.list[models.Approval]:
        """Returns the runs that wait for a decision."""
        return (await self._send(list_approvals.build(approver=approver))).approvals

    async def approve(
        self, run_id: str, approver: str, comment: str | None = None
    ) -> models.WorkflowOutcome:
        """Lets a run pass its gate. The node does not check who `approver` is."""
        body = models.DecisionRequest(approver=approver, comment=comment)
        return await self._send(approve_run.build(run_id, body=body))

    async def reject(
        self, run_id: str, approver: str, comment: str | None = None
    ) -> models.WorkflowOutcome:
        """Ends a run at its gate, or sends it on to the gate's `on_reject` step if it has one."""
        body = models.DecisionRequest(approver=approver, comment=comment)
        return await self._send(reject_run.build(run_id, body=body))

    async def resume(
        self, run_id: str, payload: Mapping[str, Any] | None = None
    ) -> models.WorkflowOutcome:
        """Continues a run from a `wait` step, whose output is `payload`."""
        body = models.ResumeRequest(payload=dict(payload or {}))
        return await self._send(resume_run.build(run_id, body=body))

    async def register(
        self,
        workflow: ManifestSource,
        *,
        agents: Sequence[ManifestSource] = (),
        rag_pipelines: Sequence[ManifestSource] = (),
        unchecked: Sequence[str] = (),
    ) -> models.WorkflowRegistration:
        """Adds or replaces a workflow and deploys its agents, which stay even if it fails.

        The agents are checked first, and `unchecked` applies to each, as on `agents.apply`.
        """
        content = read_manifest(workflow)
        if content.get("kind") != "Workflow":  # the node would deploy the agents, and then object
            raise ConfigurationError("the workflow's manifest needs kind: Workflow")
        pipelines = [read_manifest(pipeline) for pipeline in rag_pipelines]
        checked = [check_manifest(agent, unchecked) for agent in agents]
        changes = await Deployer(self._endpoint, self._timeout).plan(checked) if checked else []
        body = models.RegisterBlueprintRequest(
            workflow=content, agents=[change.new for change in changes], rag_pipelines=pipelines
        )
        return await self._send(register_workflow.build(body=body))
