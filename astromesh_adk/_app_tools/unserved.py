"""Notices a run whose agent called the app's tools, and had no credential for them."""

from astromesh_adk._app_tools import names
from astromesh_adk._app_tools.address import HOW_TO_SET_ADDRESS
from astromesh_adk._core.results import RunResult
from astromesh_adk._core.traces import Step, Trace, all_steps
from astromesh_adk.exceptions import RemoteError

_NO_CONNECTION = (
    '{"success":false,"data":null,"metadata":{"error_kind":"credential_missing"},'
    f'"error":"la conexión \'{names.connection_name("")}'
)


def may_have_called_app(result: RunResult) -> bool:
    """Returns whether a run on a WebSocket, which shows no tool's result, needs its trace read."""
    proposed = {proposal.tool for proposal in result.proposals}
    for step in result.steps:
        function, arguments = step["action"], step["action_input"]
        may_be_ours = function == names.PRIVATE_FUNCTION or function.startswith(names.API_PREFIX)
        may_be_sub_agent = isinstance(arguments, dict) and "query" in arguments
        if (may_be_ours or may_be_sub_agent) and function not in proposed:
            return True
    return False


def check_served(result: RunResult, steps: list[Step], trace: Trace | None) -> None:
    """Raises if a tool was not served. The model answers anyway, but without the app's data."""
    observations = (step.get("observation") for _, step in all_steps(steps, trace))
    if any(str(observation).startswith(_NO_CONNECTION) for observation in observations):
        error = RemoteError(
            "The agent called one of its Python tools, which this run did not serve. Run its full "
            f"definition, not only its name, and give those tools an address. {HOW_TO_SET_ADDRESS}",
            url=result.metadata["remote"],
        )
        error.result = result
        raise error
