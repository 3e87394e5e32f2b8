"""What users' functions need from a call: its `RunContext`, and the thread to run in."""

import weakref
from collections.abc import Callable, Mapping
from typing import Any

from astromesh_adk._agent.call import Call
from astromesh_adk._agent.definition import AgentTool, tools_of
from astromesh_adk._concurrency.thread_call import ThreadCall
from astromesh_adk._tools.context import RunContext

HandOver = Callable[[ThreadCall], None] | None

# Held weakly, because a stream's sink can refer to its call.
_readers: weakref.WeakKeyDictionary[Call, weakref.WeakMethod[Any]] = weakref.WeakKeyDictionary()
_contexts: weakref.WeakKeyDictionary[Call, RunContext] = weakref.WeakKeyDictionary()


def reader_of(call: Call, own: HandOver) -> HandOver:
    """Returns the way to the thread that reads this call's stream, or that of a run above it.

    A blocking stream runs in the background, but users' functions belong in their own thread.
    """
    above = _readers.get(call.parent) if call.parent else None
    if reader := own or (above() if above else None):
        _readers[call] = weakref.WeakMethod(reader)
    return reader


def context_of(call: Call) -> RunContext:
    """Returns the same one each time, so that a hook can leave notes in `ctx.metadata`."""
    if call not in _contexts:
        names = [
            str(entry.get("name", ""))
            if isinstance(entry, Mapping)
            else (entry.question if isinstance(entry, AgentTool) else entry).name
            for entry in tools_of(call.agent)
        ]
        _contexts[call] = RunContext(
            call.query,
            call.session_id,
            dict(call.context or {}),
            call.origin,
            call.agent.name,
            names,
        )
    return _contexts[call]
