"""Run and stream AI agents on an Astromesh node or locally, blocking or async."""

import importlib
from typing import TYPE_CHECKING

from astromesh_adk._agent.attachments import Attachment
from astromesh_adk._agent.call import Origin, RunOptions, StreamOptions, Via
from astromesh_adk._agent.callbacks import Callbacks
from astromesh_adk._agent.definition import AgentOptions, AgentTool, Definition
from astromesh_adk._agent.runtime import LocalRuntime
from astromesh_adk._agent.targets import connect, disconnect, remote
from astromesh_adk._batch.rules import BatchItem, BatchOptions, Query
from astromesh_adk._core.endpoint import ApiKey, ConnectionOptions
from astromesh_adk._core.lacking import missing_name
from astromesh_adk._core.results import PendingCall, Proposal, RunResult, StreamEvent
from astromesh_adk._teams.team import TeamPattern
from astromesh_adk._tools.context import RunContext
from astromesh_adk._tools.tool import Tool, ToolOptions, tool
from astromesh_adk.agents import Agent, agent
from astromesh_adk.exceptions import (
    ADKError,
    AgentNotFoundError,
    ConfigurationError,
    ConnectionLostError,
    ModelError,
    OutputError,
    RemoteError,
    RemoteTimeoutError,
    RemoteUnavailableError,
    ToolError,
)
from astromesh_adk.teams import AgentTeam

if TYPE_CHECKING:
    from astromesh_adk._app_tools.server import serve_tools
    from astromesh_adk._client.client_async import AsyncNodeClient
    from astromesh_adk._client.client_sync import NodeClient
    from astromesh_adk._concurrency.background_async import AsyncBackgroundIterator
    from astromesh_adk._concurrency.background_sync import BackgroundIterator
    from astromesh_adk._manifests.sources import Manifest, ManifestSource
    from astromesh_adk._run.stream_async import AsyncRunStream
    from astromesh_adk._run.stream_sync import RunStream
else:
    # These load slow libraries, so they are imported when first asked for.
    _LAZY = {
        "AsyncBackgroundIterator": "_concurrency.background_async",
        "BackgroundIterator": "_concurrency.background_sync",
        "Manifest": "_manifests.sources",
        "ManifestSource": "_manifests.sources",
        "AsyncNodeClient": "_client.client_async",
        "AsyncRunStream": "_run.stream_async",
        "NodeClient": "_client.client_sync",
        "RunStream": "_run.stream_sync",
        "serve_tools": "_app_tools.server",
    }

    def __getattr__(name):
        if name not in _LAZY:
            raise missing_name(__name__, name)
        return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)

    def __dir__():
        return __all__


__version__ = "2.0.0"

__all__ = [
    "ADKError",
    "Agent",
    "AgentNotFoundError",
    "AgentOptions",
    "AgentTeam",
    "AgentTool",
    "ApiKey",
    "AsyncBackgroundIterator",
    "AsyncNodeClient",
    "AsyncRunStream",
    "Attachment",
    "BackgroundIterator",
    "BatchItem",
    "BatchOptions",
    "Callbacks",
    "ConfigurationError",
    "ConnectionLostError",
    "ConnectionOptions",
    "Definition",
    "LocalRuntime",
    "Manifest",
    "ManifestSource",
    "ModelError",
    "NodeClient",
    "Origin",
    "OutputError",
    "PendingCall",
    "Proposal",
    "Query",
    "RemoteError",
    "RemoteTimeoutError",
    "RemoteUnavailableError",
    "RunContext",
    "RunOptions",
    "RunResult",
    "RunStream",
    "StreamEvent",
    "StreamOptions",
    "TeamPattern",
    "Tool",
    "ToolError",
    "ToolOptions",
    "Via",
    "agent",
    "connect",
    "disconnect",
    "remote",
    "serve_tools",
    "tool",
]
