"""Notices a run whose agent wanted the app's tools, and had no credential for them."""

from collections.abc import Iterator
from typing import Any

from astromesh_adk._app_tools.address import HOW_TO_SET_ADDRESS
from astromesh_adk._app_tools.names import connection_name
from astromesh_adk._core.results import RunResult
from astromesh_adk.exceptions import RemoteError

_NO_CONNECTION = (
    '{"success":false,"data":null,"metadata":{"error_kind":"credential_missing"},'
    f'"error":"la conexión \'{connection_name("")}'
)


def all_steps(result: RunResult, agent: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields the steps of a node's run and of its sub-agents, each with its agent's name."""
    for step in result.steps:
        yield agent, step
    for trace in (result.trace or {}).get("subagentes") or ():
        for span in trace.get("spans") or ():
            for event in span.get("events") or ():
                yield trace.get("agent", ""), event.get("attributes") or {}


def check_needed_no_tools(result: RunResult) -> RunResult:
    """The model answers anyway, and an answer made without the app's data must not pass for one."""
    observations = (step.get("observation") for _, step in all_steps(result, ""))
    if any(str(observation).startswith(_NO_CONNECTION) for observation in observations):
        error = RemoteError(
            "The agent called one of its Python tools, which this run did not serve. Run its full "
            f"definition, not only its name, and give those tools an address. {HOW_TO_SET_ADDRESS}",
            url=result.metadata["remote"],
        )
        error.result = result
        raise error
    return result
