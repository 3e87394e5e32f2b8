"""Asks a node whether a run that met its lock had done anything by then."""

from astromesh_adk._agent.call import Call
from astromesh_adk._concurrency.tasks_asyncio import within
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._remote.lookups_async import last_trace
from astromesh_adk.exceptions import ADKError

_TIMEOUT = 15.0


async def did_nothing(node: Endpoint, call: Call) -> bool:
    """The lock can also catch a run after its tools have acted, and only the trace tells which."""
    try:
        async with within(deadline := Deadline(_TIMEOUT, node.url)):
            trace = await last_trace(node, call, deadline)
    except ADKError:
        return False
    work = set()
    for span in (trace or {}).get("spans") or ():
        match span:
            case {"name": "llm.complete" | "tool.call" as name, "status": str(status)}:
                work.add((name, status))
    return work == {("llm.complete", "error")}
