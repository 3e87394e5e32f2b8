# What the node's own description leaves out. A target that matches nothing fails generation.
#
# An object that declares `additionalProperties` reaches callers as a plain dict; its properties
# are still checked by the contract tests. Statuses are strings, so that a new one breaks no call.
overlay: 1.0.0
info: {title: Names and response schemas for the Astromesh node, version: "1"}
actions:

  # Agents
  - target: $.paths['/v1/agents'].get
    update:
      operationId: list_agents
      tags: [agents]
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/AgentList"}}}}}
  - target: $.paths['/v1/agents'].post
    update:
      operationId: create_agent
      tags: [agents]
      responses: {"201": {content: {application/json: {schema: {$ref: "#/components/schemas/NamedStatus"}}}}}
  - target: $.paths['/v1/agents/{agent_name}'].get
    update:
      operationId: get_agent
      tags: [agents]
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/Manifest"}}}}}
  - target: $.paths['/v1/agents/{agent_name}'].put
    update:
      operationId: update_agent
      tags: [agents]
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/AgentStatus"}}}}}
  - target: $.paths['/v1/agents/{agent_name}'].delete
    update:
      operationId: delete_agent
      tags: [agents]
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/NamedStatus"}}}}}
  - target: $.paths['/v1/agents/{agent_name}/deploy'].post
    update:
      operationId: deploy_agent
      tags: [agents]
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/AgentStatus"}}}}}
  - target: $.paths['/v1/agents/{agent_name}/pause'].post
    update:
      operationId: pause_agent
      tags: [agents]
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/AgentStatus"}}}}}
  - target: $.paths['/v1/agents/{agent_name}/run'].post
    update:
      operationId: run_agent
      tags: [agents]
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/RunReply"}}}}}
  - target: $.paths['/v1/agents/{agent_name}/chain'].get
    update:
      operationId: get_chain
      tags: [agents]
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/ChainGraph"}}}}}

  # Workflows
  - target: $.paths['/v1/workflows/'].get
    update:
      operationId: list_workflows
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/WorkflowList"}}}}}
  - target: $.paths['/v1/workflows/{name}'].get
    update:
      operationId: get_workflow
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/Workflow"}}}}}
  - target: $.paths['/v1/workflows/{name}/run'].post
    update:
      operationId: run_workflow
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/WorkflowOutcome"}}}}}
  - target: $.paths['/v1/workflows/register'].post
    update:
      operationId: register_workflow
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/WorkflowRegistration"}}}}}
  - target: $.paths['/v1/workflows/approvals'].get
    update:
      operationId: list_approvals
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/ApprovalList"}}}}}
  - target: $.paths['/v1/workflows/runs/{run_id}'].get
    update:
      operationId: get_run
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/WorkflowRun"}}}}}
  - target: $.paths['/v1/workflows/runs/{run_id}/approve'].post
    update:
      operationId: approve_run
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/WorkflowOutcome"}}}}}
  - target: $.paths['/v1/workflows/runs/{run_id}/reject'].post
    update:
      operationId: reject_run
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/WorkflowOutcome"}}}}}
  - target: $.paths['/v1/workflows/runs/{run_id}/resume'].post
    update:
      operationId: resume_run
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/WorkflowOutcome"}}}}}

  # RAG
  - target: $.paths['/v1/rag/ingest'].post
    update:
      operationId: ingest_document
      tags: [rag]
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/RagIngested"}}}}}
  - target: $.paths['/v1/rag/query'].post
    update:
      operationId: query_pipeline
      tags: [rag]
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/RagMatches"}}}}}
  - target: $.paths['/v1/rag/pipelines'].get
    update:
      operationId: list_pipelines
      tags: [rag]
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/PipelineList"}}}}}
  - target: $.paths['/v1/rag/pipelines'].post
    update:
      operationId: create_pipeline
      tags: [rag]
      responses: {"201": {content: {application/json: {schema: {$ref: "#/components/schemas/NamedStatus"}}}}}
  - target: $.paths['/v1/rag/pipelines/{name}'].get
    update:
      operationId: get_pipeline
      tags: [rag]
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/Manifest"}}}}}
  - target: $.paths['/v1/rag/pipelines/{name}'].put
    update:
      operationId: update_pipeline
      tags: [rag]
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/NamedStatus"}}}}}
  - target: $.paths['/v1/rag/pipelines/{name}'].delete
    update:
      operationId: delete_pipeline
      tags: [rag]
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/NamedStatus"}}}}}

  # Tools, integrations and templates
  - target: $.paths['/v1/tools'].get
    update:
      operationId: list_tools
      tags: [catalog]
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/ToolList"}}}}}
  - target: $.paths['/v1/tools/builtin'].get
    update:
      operationId: list_builtin_tools
      tags: [catalog]
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/ToolList"}}}}}
  - target: $.paths['/v1/tools/execute'].post
    update:
      operationId: execute_tool
      tags: [catalog]
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/ToolExecution"}}}}}
  - target: $.paths['/v1/integrations'].get
    update:
      operationId: list_integrations
      tags: [catalog]
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/IntegrationList"}}}}}
  - target: $.paths['/v1/integrations/{slug}'].get
    update:
      operationId: get_integration
      tags: [catalog]
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/Integration"}}}}}
  - target: $.paths['/v1/templates'].get
    update:
      operationId: list_templates
      tags: [catalog]
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/TemplateList"}}}}}
  - target: $.paths['/v1/templates/{template_name}'].get
    update:
      operationId: get_template
      tags: [catalog]
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/Template"}}}}}

  # Memory
  - target: $.paths['/v1/memory/{agent_name}/history/{session_id}'].get
    update:
      operationId: get_history
      tags: [memory]
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/History"}}}}}
  - target: $.paths['/v1/memory/{agent_name}/history/{session_id}'].delete
    update:
      operationId: clear_history
      tags: [memory]
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/HistoryCleared"}}}}}
  - target: $.paths['/v1/memory/{agent_name}/semantic'].get
    update:
      operationId: search_memory
      tags: [memory]
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/MemoryMatches"}}}}}

  # Channels
  - target: $.paths['/v1/channels/events'].get
    update:
      operationId: follow_events
      responses: {"200": {content: {text/event-stream: {schema: {type: string}}}}}
  - target: $.paths['/v1/channels/events'].get.responses['200'].content['application/json']
    remove: true
  - target: $.paths['/v1/channels/whatsapp/webhook'].get
    update:
      operationId: verify_whatsapp_webhook
      responses: {"200": {content: {text/plain: {schema: {type: string}}}}}
  - target: $.paths['/v1/channels/whatsapp/webhook'].get.responses['200'].content['application/json']
    remove: true
  - target: $.paths['/v1/channels/whatsapp/webhook'].post
    update:
      operationId: receive_whatsapp_message
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/Acknowledgement"}}}}}
  - target: $.paths['/v1/agents/{agent_name}/channels/{channel_type}/webhook'].get
    update:
      operationId: verify_agent_webhook
      responses: {"200": {content: {text/plain: {schema: {type: string}}}}}
  - target: $.paths['/v1/agents/{agent_name}/channels/{channel_type}/webhook'].get.responses['200'].content['application/json']
    remove: true
  - target: $.paths['/v1/agents/{agent_name}/channels/{channel_type}/webhook'].post
    update:
      operationId: receive_agent_message
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/Acknowledgement"}}}}}

  # Mesh
  - target: $.paths['/v1/mesh/state'].get
    update:
      operationId: get_mesh_state
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/MeshState"}}}}}
  - target: $.paths['/v1/mesh/join'].post
    update:
      operationId: join_mesh
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/MeshState"}}}}}
  - target: $.paths['/v1/mesh/leave'].post
    update:
      operationId: leave_mesh
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/Acknowledgement"}}}}}
  - target: $.paths['/v1/mesh/heartbeat'].post
    update:
      operationId: send_heartbeat
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/Acknowledgement"}}}}}
  - target: $.paths['/v1/mesh/gossip'].post
    update:
      operationId: gossip
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/MeshState"}}}}}
  - target: $.paths['/v1/mesh/election'].post
    update:
      operationId: hold_election
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/MeshLeader"}}}}}

  # Traces and metrics
  - target: $.paths['/v1/traces/'].get
    update:
      operationId: list_traces
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/TraceList"}}}}}
  - target: $.paths['/v1/traces/{trace_id}'].get
    update:
      operationId: get_trace
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/Trace"}}}}}
  - target: $.paths['/v1/metrics/'].get
    update:
      operationId: get_metrics
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/Metrics"}}}}}
  - target: $.paths['/v1/metrics/reset'].post
    update:
      operationId: reset_metrics
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/Acknowledgement"}}}}}

  # System
  - target: $.paths['/v1/health'].get
    update:
      operationId: get_health
      tags: [system]
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}}}
  - target: $.paths['/v1/system/status'].get
    update:
      operationId: get_status
  - target: $.paths['/v1/system/doctor'].get
    update:
      operationId: run_doctor
  - target: $.paths['/v1/dashboard/'].get
    update:
      operationId: get_dashboard

  # Two routes that the node serves and does not describe
  - target: $.paths
    update:
      /v1/ws/agent/{agent_name}:
        get:
          operationId: open_socket
          tags: [agents]
          summary: The WebSocket handshake. The client then sends a SocketQuery.
          parameters:
            - {name: agent_name, in: path, required: true, schema: {type: string}}
            - {name: session_id, in: query, required: true, schema: {type: string}}
          responses:
            "101":
              description: One text frame for each event, ending in `done` or `error`.
              content:
                application/json:
                  schema:
                    oneOf:
                      - $ref: "#/components/schemas/StatusEvent"
                      - $ref: "#/components/schemas/TokenEvent"
                      - $ref: "#/components/schemas/ToolCallEvent"
                      - $ref: "#/components/schemas/ToolResultEvent"
                      - $ref: "#/components/schemas/DoneEvent"
                      - $ref: "#/components/schemas/ErrorEvent"
      /openapi.json:
        get:
          operationId: get_description
          tags: [system]
          responses:
            "200":
              description: The node's own description.
              content: {application/json: {schema: {type: object, required: [paths]}}}

  # Errors
  - target: $.paths.*.*.responses['422']
    remove: true
  - target: $.components.schemas['HTTPValidationError', 'ValidationError']
    remove: true
  - target: $.paths.*.*.responses
    update:
      default:
        description: An error. An unhandled one is plain text, and a webhook's may be empty.
        content:
          application/json: {schema: {$ref: "#/components/schemas/ErrorBody"}}
          text/plain: {schema: {type: string}}

  - target: $.components.schemas
    update:
      ErrorBody:
        description: The node sends `detail`; a hub sends `error` and `message`.
        type: object
        properties:
          detail: {oneOf: [{type: string}, {type: object}, {type: array, items: {}}]}
          error: {}
          message: {}

      # Runs
      RunReply:
        description: The answer to a run.
        type: object
        required: [answer]
        properties:
          answer: {type: string}
          steps: {type: array, items: {$ref: "#/components/schemas/Step"}}
          usage: {oneOf: [{$ref: "#/components/schemas/Usage"}, {type: "null"}]}
          trace: {oneOf: [{$ref: "#/components/schemas/Trace"}, {type: "null"}]}
          data: {type: [object, "null"]}
          chain: {oneOf: [{$ref: "#/components/schemas/ChainRun"}, {type: "null"}]}
          propuestas: {type: array, items: {$ref: "#/components/schemas/Proposal"}}
          blocked: {type: boolean, default: false}
          guardrail: {oneOf: [{$ref: "#/components/schemas/Guardrail"}, {type: "null"}]}
      Step:
        type: object
        additionalProperties: true
        properties:
          thought: {type: [string, "null"]}
          action: {type: [string, "null"]}
          action_input: {}
          observation: {type: [string, "null"]}
          result: {type: [string, "null"]}
          recorte: {type: [object, "null"]}
      Usage:
        description: What a run used, its sub-agents included.
        type: object
        properties:
          tokens_in: {type: integer, default: 0}
          tokens_out: {type: integer, default: 0}
          model: {type: string, default: ""}
          by_model: {type: array, items: {$ref: "#/components/schemas/ModelUsage"}}
      ModelUsage:
        description: What a run used of one model.
        type: object
        properties:
          provider: {type: string, default: ""}
          model: {type: string, default: ""}
          role: {type: string, default: ""}
          calls: {type: integer, default: 0}
          tokens_in: {type: integer, default: 0}
          tokens_out: {type: integer, default: 0}
          tokens_cached: {type: integer, default: 0}
          cost: {type: number, default: 0.0}
      Proposal:
        type: object
        additionalProperties: true
        required: [tool]
        properties:
          tool: {type: string}
          tipo: {type: string}
          destino: {type: string}
          operacion: {type: string}
          argumentos: {}
          via: {type: [string, "null"]}
      Guardrail:
        type: object
        additionalProperties: true
        required: [direction, rule]
        properties:
          direction: {type: string}
          rule: {type: string}
          reason: {type: [string, "null"]}
      ChainRun:
        type: object
        additionalProperties: true
        required: [run_id, status, links]
        properties:
          run_id: {type: [string, "null"]}
          status: {type: string}
          mode: {type: string}
          links: {type: array, items: {type: object}}
      Trace:
        type: object
        additionalProperties: true
        required: [trace_id, agent, spans]
        properties:
          trace_id: {type: string}
          agent: {type: string}
          session_id: {type: string}
          is_sampled: {type: boolean}
          spans: {type: array, items: {$ref: "#/components/schemas/Span"}}
          subagentes: {type: array, items: {type: object}}
      Span:
        type: object
        additionalProperties: true
        required: [name, span_id, status]
        properties:
          name: {type: string}
          trace_id: {type: string}
          span_id: {type: string}
          parent_span_id: {type: [string, "null"]}
          status: {type: string}
          attributes: {type: object}
          events: {type: array, items: {type: object}}
          start_time: {type: number}
          end_time: {type: [number, "null"]}
          duration_ms: {type: [number, "null"]}

      # The WebSocket
      SocketQuery:
        description: The frame that starts a run, with text or content parts. `origen` is `humano` or `agente`.
        type: object
        required: [query]
        properties:
          query: {oneOf: [{type: string}, {type: array, items: {type: object, additionalProperties: true}}]}
          origen: {type: string, default: humano}
      StatusEvent:
        description: The node has taken the query.
        type: object
        required: [type]
        properties:
          type: {const: status}
          status: {type: string, default: ""}
          agent: {type: string, default: ""}
      TokenEvent:
        description: One whole model reply.
        type: object
        required: [type, content]
        properties:
          type: {const: token}
          content: {type: string}
      ToolCallEvent:
        description: A tool is about to run.
        type: object
        required: [type, name]
        properties:
          type: {const: tool_call}
          id: {type: [string, "null"]}
          name: {type: string}
          arguments: {}
      ToolResultEvent:
        description: A tool has ended. `ok` only means that it did not raise.
        type: object
        required: [type]
        properties:
          type: {const: tool_result}
          id: {type: [string, "null"]}
          ok: {type: boolean}
          cancelled: {type: boolean, default: false}
      DoneEvent:
        description: The run has ended.
        type: object
        required: [type, answer]
        properties:
          type: {const: done}
          answer: {type: string}
          session_id: {type: string}
          usage: {oneOf: [{$ref: "#/components/schemas/Usage"}, {type: "null"}]}
          propuestas: {type: array, items: {$ref: "#/components/schemas/Proposal"}}
          blocked: {type: boolean, default: false}
          guardrail: {oneOf: [{$ref: "#/components/schemas/Guardrail"}, {type: "null"}]}
      ErrorEvent:
        description: The run has failed. A timeout sets `error`, `agent` and `timeout_seconds`.
        type: object
        required: [type]
        properties:
          type: {const: error}
          message: {type: string, default: ""}
          error: {type: [string, "null"]}
          agent: {type: string}
          timeout_seconds: {type: number}

      # Agents
      Manifest:
        type: object
        additionalProperties: true
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec: {type: object}
      AgentList:
        description: Every agent that the node knows.
        type: object
        required: [agents]
        properties:
          agents: {type: array, items: {$ref: "#/components/schemas/AgentSummary"}}
      AgentSummary:
        description: "`status` is deployed, draft or paused; `error` says why a draft did not build."
        type: object
        required: [name, status]
        properties:
          name: {type: string}
          version: {}
          namespace: {}
          status: {type: string}
          error: {type: [string, "null"]}
      AgentStatus:
        description: An agent's state after a change.
        type: object
        required: [agent, status]
        properties:
          agent: {type: string}
          status: {type: string}
      NamedStatus:
        description: What became of a named resource.
        type: object
        required: [name, status]
        properties:
          name: {type: string}
          status: {type: string}
      Acknowledgement:
        description: A bare status.
        type: object
        required: [status]
        properties:
          status: {type: string}
      ChainGraph:
        description: The agents that follow an agent.
        type: object
        required: [agent, mode, links]
        properties:
          agent: {type: string}
          mode: {type: string}
          max_depth: {type: integer}
          links: {type: array, items: {$ref: "#/components/schemas/ChainLink"}}
      ChainLink:
        description: One agent of a chain, and the condition under which it runs.
        type: object
        required: [agent]
        properties:
          agent: {type: string}
          depth: {type: integer}
          via: {type: [string, "null"]}
          when: {type: [string, "null"]}

      # Workflows
      WorkflowList:
        description: The names of the workflows.
        type: object
        required: [workflows]
        properties:
          workflows: {type: array, items: {type: string}}
      Workflow:
        description: A workflow's definition.
        type: object
        required: [name, steps]
        properties:
          name: {type: string}
          version: {}
          namespace: {type: [string, "null"]}
          description: {type: [string, "null"]}
          trigger: {}
          timeout_seconds: {type: [number, "null"]}
          steps: {type: array, items: {$ref: "#/components/schemas/WorkflowStep"}}
      WorkflowStep:
        description: One step of a workflow.
        type: object
        required: [name, type]
        properties:
          name: {type: string}
          type: {type: string}
      WorkflowOutcome:
        description: Where a run stopped. A suspended, approved or rejected run has only an id and a status.
        type: object
        required: [run_id, status]
        properties:
          run_id: {type: string}
          status: {type: string}
          workflow_name: {type: string}
          output: {}
          steps: {type: object, additionalProperties: {$ref: "#/components/schemas/StepOutcome"}}
          trace: {type: [object, "null"]}
          duration_ms: {type: [number, "null"]}
      StepOutcome:
        description: How one step of a workflow ended.
        type: object
        required: [status]
        properties:
          status: {type: string}
          output: {}
          error: {type: [string, "null"]}
      WorkflowRun:
        description: "A run's stored state: running, suspended, completed, failed, rejected or expired."
        type: object
        required: [run_id, workflow_name, status]
        properties:
          run_id: {type: string}
          workflow_name: {type: string}
          status: {type: string}
          current_index: {type: integer}
          context: {type: object}
          error: {type: [string, "null"]}
      WorkflowRegistration:
        description: What was registered.
        type: object
        required: [workflow_name]
        properties:
          workflow_name: {type: string}
          agents: {type: array, items: {type: string}}
          rag_pipelines: {type: array, items: {type: string}}
      ApprovalList:
        description: The runs that wait for a decision.
        type: object
        required: [approvals]
        properties:
          approvals: {type: array, items: {$ref: "#/components/schemas/Approval"}}
      Approval:
        description: A run that waits for a decision.
        type: object
        required: [run_id, workflow_name]
        properties:
          run_id: {type: string}
          workflow_name: {type: string}
          step_name: {type: [string, "null"]}
          approver: {type: [string, "null"]}
          prompt: {type: [string, "null"]}
          created_at: {type: [string, "null"]}
          expires_at: {type: [string, "null"]}

      # RAG
      RagIngested:
        description: How many chunks a document became.
        type: object
        required: [pipeline, chunks]
        properties:
          pipeline: {type: string}
          chunks: {type: integer}
      RagMatches:
        description: The chunks nearest to a query.
        type: object
        required: [query, results]
        properties:
          query: {type: string}
          top_k: {type: integer}
          results: {type: array, items: {$ref: "#/components/schemas/RagMatch"}}
      RagMatch:
        description: One stored chunk.
        type: object
        required: [content]
        properties:
          doc_id: {type: string}
          content: {type: string}
          metadata: {type: [object, "null"]}
          score: {type: number}
      PipelineList:
        description: The RAG pipelines.
        type: object
        required: [pipelines]
        properties:
          pipelines: {type: array, items: {$ref: "#/components/schemas/PipelineSummary"}}
      PipelineSummary:
        description: A RAG pipeline and its vector store.
        type: object
        required: [name]
        properties:
          name: {type: string}
          description: {type: [string, "null"]}
          backend: {type: [string, "null"]}

      # Tools, integrations and templates
      ToolList:
        description: Tools that a manifest can name.
        type: object
        required: [tools]
        properties:
          tools: {type: array, items: {$ref: "#/components/schemas/ToolSummary"}}
          count: {type: integer}
      ToolSummary:
        description: A tool. Only the list of built-in tools has `parameters`.
        type: object
        required: [name]
        properties:
          name: {type: string}
          description: {type: [string, "null"]}
          type: {type: string}
          integration: {type: string}
          writes: {type: boolean}
          parameters: {type: object}
      ToolExecution:
        description: Always `not_configured`.
        type: object
        required: [tool, status]
        properties:
          tool: {type: string}
          status: {type: string}
          result: {}
      IntegrationList:
        description: The node's integrations.
        type: object
        required: [integrations]
        properties:
          integrations: {type: array, items: {$ref: "#/components/schemas/Integration"}}
          count: {type: integer}
      Integration:
        description: An integration. A list leaves out `actions`.
        type: object
        required: [slug]
        properties:
          slug: {type: string}
          version: {type: string}
          description: {type: [string, "null"]}
          base_url: {type: [string, "null"]}
          auth: {type: object}
          action_count: {type: integer}
          actions: {type: array, items: {$ref: "#/components/schemas/IntegrationAction"}}
      IntegrationAction:
        description: One thing that an integration can do.
        type: object
        required: [name]
        properties:
          name: {type: string}
          description: {type: [string, "null"]}
          writes: {type: boolean}
          parameters: {type: object}
          paginated: {type: boolean}
      Template:
        description: An agent template. A list leaves out `variables` and `agent_config`.
        type: object
        required: [name]
        properties:
          name: {type: string}
          version: {}
          category: {type: string}
          tags: {type: array, items: {type: string}}
          display_name: {type: string}
          description: {type: string}
          recommended_channels: {type: array, items: {type: object}}
          variables: {type: array, items: {type: object}}
          agent_config: {type: object}
      TemplateList: {type: array, items: {$ref: "#/components/schemas/Template"}}

      # Memory
      History:
        description: Always empty.
        type: object
        required: [agent, session_id, history]
        properties:
          agent: {type: string}
          session_id: {type: string}
          history: {type: array, items: {type: object}}
          limit: {type: integer}
      HistoryCleared:
        description: A session's history is gone.
        type: object
        required: [status, agent, session_id]
        properties:
          status: {type: string}
          agent: {type: string}
          session_id: {type: string}
      MemoryMatches:
        description: Always empty.
        type: object
        required: [agent, results]
        properties:
          agent: {type: string}
          query: {type: string}
          results: {type: array, items: {type: object}}
          top_k: {type: integer}

      # Channels
      ChannelEvent:
        description: "A message that came in or went out on a channel: the data of one server-sent event."
        type: object
        required: [id, ts, agent, channel, direction]
        properties:
          id: {type: string}
          ts: {type: string}
          agent: {type: string}
          channel: {type: string}
          direction: {type: string}
          sender: {type: [string, "null"]}
          text: {type: [string, "null"]}
          media: {}

      # Mesh
      MeshState:
        description: The cluster as one node sees it.
        type: object
        required: [nodes]
        properties:
          nodes: {type: array, items: {$ref: "#/components/schemas/MeshNode"}}
          leader_id: {type: [string, "null"]}
          version: {type: integer}
      MeshNode:
        description: One node of a mesh.
        type: object
        required: [node_id, name, url]
        properties:
          node_id: {type: string}
          name: {type: string}
          url: {type: string}
          services: {type: array, items: {type: string}}
          agents: {type: array, items: {type: string}}
          load: {type: object}
          leader: {type: boolean}
          joined_at: {type: number}
          last_heartbeat: {type: number}
          status: {type: string}
      MeshLeader:
        description: The outcome of an election.
        type: object
        properties:
          leader_id: {type: [string, "null"]}

      # Traces, metrics and health
      TraceList:
        description: The newest traces.
        type: object
        required: [traces]
        properties:
          traces: {type: array, items: {$ref: "#/components/schemas/Trace"}}
      Metrics:
        description: Always empty.
        type: object
        required: [counters, histograms]
        properties:
          counters: {type: object}
          histograms: {type: object}
      Health:
        description: The node is up.
        type: object
        required: [status, version]
        properties:
          status: {type: string}
          version: {type: string}
