"""Run and stream AI agents on an Astromesh node or locally, blocking or async."""

import importlib
from typing import TYPE_CHECKING

from astromesh_adk._values.context import RunContext
from astromesh_adk._values.results import PendingCall, Proposal, RunResult, StreamEvent
from astromesh_adk._values.runtime import LocalRuntime
from astromesh_adk._values.targets import connect, disconnect, remote
from astromesh_adk._values.tools import Tool, tool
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
)

if TYPE_CHECKING:
    from astromesh_adk._async.client import AsyncNodeClient
    from astromesh_adk._async.run_stream import AsyncRunStream
    from astromesh_adk._sync.client import NodeClient
    from astromesh_adk._sync.run_stream import RunStream
else:
    # These load the network libraries, so they are imported when first asked for.
    _LAZY = {
        "AsyncNodeClient": "_async.client",
        "AsyncRunStream": "_async.run_stream",
        "NodeClient": "_sync.client",
        "RunStream": "_sync.run_stream",
    }

    def __getattr__(name):
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)

    def __dir__():
        return __all__


__all__ = [
    "ADKError",
    "Agent",
    "AgentNotFoundError",
    "AsyncNodeClient",
    "AsyncRunStream",
    "ConfigurationError",
    "ConnectionLostError",
    "LocalRuntime",
    "ModelError",
    "NodeClient",
    "OutputError",
    "PendingCall",
    "Proposal",
    "RemoteError",
    "RemoteTimeoutError",
    "RemoteUnavailableError",
    "RunContext",
    "RunResult",
    "RunStream",
    "StreamEvent",
    "Tool",
    "agent",
    "connect",
    "disconnect",
    "remote",
    "tool",
]
