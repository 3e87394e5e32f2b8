# Generated from openapi/ by scripts/generate.py. Do not edit.
"""The node's request and response bodies. Decoding passes over unknown fields."""

from __future__ import annotations

from typing import Any, Literal

import msgspec

AgentRunRequestOrigen = Literal["agente", "humano"]


class Acknowledgement(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A bare status."""

    status: str


class AgentList(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Every agent that the node knows."""

    agents: list[AgentSummary]


class AgentRunRequest(msgspec.Struct, kw_only=True, omit_defaults=True):
    """AgentRunRequest."""

    query: str
    connections: dict[str, Any] | None = None
    context: dict[str, Any] | None = None
    origen: AgentRunRequestOrigen = "humano"
    session_id: str = "default"


class AgentStatus(msgspec.Struct, kw_only=True, omit_defaults=True):
    """An agent's state after a change."""

    agent: str
    status: str


class AgentSummary(msgspec.Struct, kw_only=True, omit_defaults=True):
    """`status` is deployed, draft or paused; `error` says why a draft did not build."""

    name: str
    status: str
    version: Any = None
    namespace: Any = None
    error: str | None = None


class Approval(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A run that waits for a decision."""

    run_id: str
    workflow_name: str
    step_name: str | None = None
    approver: str | None = None
    prompt: str | None = None
    created_at: str | None = None
    expires_at: str | None = None


class ApprovalList(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The runs that wait for a decision."""

    approvals: list[Approval]


class ChainGraph(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The agents that follow an agent."""

    agent: str
    mode: str
    links: list[ChainLink]
    max_depth: int | None = None


class ChainLink(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One agent of a chain, and the condition under which it runs."""

    agent: str
    depth: int | None = None
    via: str | None = None
    when: str | None = None


class ChannelEvent(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A message that came in or went out on a channel: the data of one server-sent event."""

    id: str
    ts: str
    agent: str
    channel: str
    direction: str
    sender: str | None = None
    text: str | None = None
    media: Any = None


class CheckResult(msgspec.Struct, kw_only=True, omit_defaults=True):
    """CheckResult."""

    status: str
    message: str = ""


class DecisionRequest(msgspec.Struct, kw_only=True, omit_defaults=True):
    """DecisionRequest."""

    approver: str
    comment: str | None = None


class DoctorResponse(msgspec.Struct, kw_only=True, omit_defaults=True):
    """DoctorResponse."""

    checks: dict[str, CheckResult]
    healthy: bool


class DoneEvent(msgspec.Struct, kw_only=True, omit_defaults=True, tag_field="type", tag="done"):
    """The run has ended."""

    answer: str
    session_id: str | None = None
    usage: Usage | None = None
    propuestas: list[dict[str, Any]] = []
    blocked: bool = False
    guardrail: dict[str, Any] | None = None


class ElectionRequest(msgspec.Struct, kw_only=True, omit_defaults=True):
    """ElectionRequest."""

    candidate_id: str
    node_id: str


class ErrorBody(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The node sends `detail`; a hub sends `error` and `message`."""

    detail: str | dict[str, Any] | list[Any] | None = None
    error: Any = None
    message: Any = None


class ErrorEvent(msgspec.Struct, kw_only=True, omit_defaults=True, tag_field="type", tag="error"):
    """The run has failed. A timeout sets `error`, `agent` and `timeout_seconds`."""

    message: str = ""
    error: str | None = None
    agent: str | None = None
    timeout_seconds: float | None = None


class GossipRequest(msgspec.Struct, kw_only=True, omit_defaults=True):
    """GossipRequest."""

    nodes: list[dict[str, Any]]


class Health(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The node is up."""

    status: str
    version: str


class History(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Always empty."""

    agent: str
    session_id: str
    history: list[dict[str, Any]]
    limit: int | None = None


class HistoryCleared(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A session's history is gone."""

    status: str
    agent: str
    session_id: str


class Integration(msgspec.Struct, kw_only=True, omit_defaults=True):
    """An integration. A list leaves out `actions`."""

    slug: str
    version: str | None = None
    description: str | None = None
    base_url: str | None = None
    auth: dict[str, Any] | None = None
    action_count: int | None = None
    actions: list[IntegrationAction] = []


class IntegrationAction(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One thing that an integration can do."""

    name: str
    description: str | None = None
    writes: bool | None = None
    parameters: dict[str, Any] | None = None
    paginated: bool | None = None


class IntegrationList(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The node's integrations."""

    integrations: list[Integration]
    count: int | None = None


class LeaveRequest(msgspec.Struct, kw_only=True, omit_defaults=True):
    """LeaveRequest."""

    node_id: str


class MemoryMatches(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Always empty."""

    agent: str
    results: list[dict[str, Any]]
    query: str | None = None
    top_k: int | None = None


class MeshLeader(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The outcome of an election."""

    leader_id: str | None = None


class MeshNode(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One node of a mesh."""

    node_id: str
    name: str
    url: str
    services: list[str] = []
    agents: list[str] = []
    load: dict[str, Any] | None = None
    leader: bool | None = None
    joined_at: float | None = None
    last_heartbeat: float | None = None
    status: str | None = None


class MeshState(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The cluster as one node sees it."""

    nodes: list[MeshNode]
    leader_id: str | None = None
    version: int | None = None


class Metrics(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Always empty."""

    counters: dict[str, Any]
    histograms: dict[str, Any]


class ModelUsage(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What a run used of one model."""

    provider: str = ""
    model: str = ""
    role: str = ""
    calls: int = 0
    tokens_in: int = 0
    tokens_out: int = 0
    tokens_cached: int = 0
    cost: float = 0.0


class NamedStatus(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What became of a named resource."""

    name: str
    status: str


class PipelineList(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The RAG pipelines."""

    pipelines: list[PipelineSummary]


class PipelineSummary(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A RAG pipeline and its vector store."""

    name: str
    description: str | None = None
    backend: str | None = None


class RagIngested(msgspec.Struct, kw_only=True, omit_defaults=True):
    """How many chunks a document became."""

    pipeline: str
    chunks: int


class RAGIngestRequest(msgspec.Struct, kw_only=True, omit_defaults=True):
    """RAGIngestRequest."""

    document: str
    pipeline: str
    doc_id_prefix: str = "doc"
    metadata: dict[str, Any] | None = None


class RagMatch(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One stored chunk."""

    content: str
    doc_id: str | None = None
    metadata: dict[str, Any] | None = None
    score: float | None = None


class RagMatches(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The chunks nearest to a query."""

    query: str
    results: list[RagMatch]
    top_k: int | None = None


class RAGQueryRequest(msgspec.Struct, kw_only=True, omit_defaults=True):
    """RAGQueryRequest."""

    pipeline: str
    query: str
    top_k: int = 5


class RegisterBlueprintRequest(msgspec.Struct, kw_only=True, omit_defaults=True):
    """RegisterBlueprintRequest."""

    workflow: dict[str, Any]
    agents: list[dict[str, Any]] = []
    rag_pipelines: list[dict[str, Any]] = []


class ResumeRequest(msgspec.Struct, kw_only=True, omit_defaults=True):
    """ResumeRequest."""

    payload: dict[str, Any] | None = None


class RunReply(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The answer to a run."""

    answer: str
    steps: list[dict[str, Any]] = []
    usage: Usage | None = None
    trace: dict[str, Any] | None = None
    data: dict[str, Any] | None = None
    chain: dict[str, Any] | None = None
    propuestas: list[dict[str, Any]] = []
    blocked: bool = False
    guardrail: dict[str, Any] | None = None


class SocketQuery(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The frame that starts a run, with text or content parts. `origen` is `humano` or `agente`."""

    query: str | list[dict[str, Any]]
    origen: str = "humano"


class StatusEvent(msgspec.Struct, kw_only=True, omit_defaults=True, tag_field="type", tag="status"):
    """The node has taken the query."""

    status: str = ""
    agent: str = ""


class StatusResponse(msgspec.Struct, kw_only=True, omit_defaults=True):
    """StatusResponse."""

    agents_loaded: int
    mode: str
    pid: int
    uptime_seconds: float
    version: str
    mesh: dict[str, Any] | None = None
    peers: list[dict[str, Any]] = []
    services: dict[str, bool] | None = None


class StepOutcome(msgspec.Struct, kw_only=True, omit_defaults=True):
    """How one step of a workflow ended."""

    status: str
    output: Any = None
    error: str | None = None


class Template(msgspec.Struct, kw_only=True, omit_defaults=True):
    """An agent template. A list leaves out `variables` and `agent_config`."""

    name: str
    version: Any = None
    category: str | None = None
    tags: list[str] = []
    display_name: str | None = None
    description: str | None = None
    recommended_channels: list[dict[str, Any]] = []
    variables: list[dict[str, Any]] = []
    agent_config: dict[str, Any] | None = None


class TokenEvent(msgspec.Struct, kw_only=True, omit_defaults=True, tag_field="type", tag="token"):
    """One whole model reply."""

    content: str


class ToolCallEvent(
    msgspec.Struct, kw_only=True, omit_defaults=True, tag_field="type", tag="tool_call"
):
    """A tool is about to run."""

    name: str
    id: str | None = None
    arguments: Any = None


class ToolExecuteRequest(msgspec.Struct, kw_only=True, omit_defaults=True):
    """ToolExecuteRequest."""

    tool_name: str
    arguments: dict[str, Any] | None = None


class ToolExecution(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Always `not_configured`."""

    tool: str
    status: str
    result: Any = None


class ToolList(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Tools that a manifest can name."""

    tools: list[ToolSummary]
    count: int | None = None


class ToolResultEvent(
    msgspec.Struct, kw_only=True, omit_defaults=True, tag_field="type", tag="tool_result"
):
    """A tool has ended. `ok` only means that it did not raise."""

    id: str | None = None
    ok: bool | None = None
    cancelled: bool = False


class ToolSummary(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A tool. Only the list of built-in tools has `parameters`."""

    name: str
    description: str | None = None
    type_: str | None = msgspec.field(name="type", default=None)
    integration: str | None = None
    writes: bool | None = None
    parameters: dict[str, Any] | None = None


class TraceList(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The newest traces."""

    traces: list[dict[str, Any]]


class Usage(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What a run used, its sub-agents included."""

    tokens_in: int = 0
    tokens_out: int = 0
    model: str = ""
    by_model: list[ModelUsage] = []


class Workflow(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A workflow's definition."""

    name: str
    steps: list[WorkflowStep]
    version: Any = None
    namespace: str | None = None
    description: str | None = None
    trigger: Any = None
    timeout_seconds: float | None = None


class WorkflowList(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The names of the workflows."""

    workflows: list[str]


class WorkflowOutcome(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Where a run stopped. A suspended, approved or rejected run has only an id and a status."""

    run_id: str
    status: str
    workflow_name: str | None = None
    output: Any = None
    steps: dict[str, StepOutcome] | None = None
    trace: dict[str, Any] | None = None
    duration_ms: float | None = None


class WorkflowRegistration(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What was registered."""

    workflow_name: str
    agents: list[str] = []
    rag_pipelines: list[str] = []


class WorkflowRun(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A run's stored state: running, suspended, completed, failed, rejected or expired."""

    run_id: str
    workflow_name: str
    status: str
    current_index: int | None = None
    context: dict[str, Any] | None = None
    error: str | None = None


class WorkflowRunRequest(msgspec.Struct, kw_only=True, omit_defaults=True):
    """WorkflowRunRequest."""

    query: str = ""
    trigger: dict[str, Any] | None = None


class WorkflowStep(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One step of a workflow."""

    name: str
    type_: str = msgspec.field(name="type")
