"""The calls that a local run lists in place of making them, by the rules that a node has."""

from typing import Any

from astromesh_adk._core.json import encode
from astromesh_adk._tools.observations import BadCall
from astromesh_adk._tools.tool import Tool

MAX_PROPOSALS = 20
MAX_ARGUMENT_BYTES = 16 * 1024
NOTICE = (
    "This call has NOT run. It was recorded for a person to approve. Do not assume its result, "
    "and tell the user what you proposed."
)


class Proposals:
    """One run's proposals, as `metadata["propuestas"]` holds them."""

    def __init__(self, agent_name: str, for_a_person: bool) -> None:
        self.entries: list[dict[str, Any]] = []
        self._agent_name = agent_name
        self._for_a_person = for_a_person

    def add(self, tool: Tool[..., Any], arguments: Any) -> None:
        """Raises `BadCall` if the call is not valid, or is past a limit."""
        if not self._for_a_person:
            raise _not_recorded("it needs approval, and no person is asking")
        checked = tool._arguments.check(arguments)
        if len(encode(checked)) > MAX_ARGUMENT_BYTES:
            raise _not_recorded(f"its arguments are over {MAX_ARGUMENT_BYTES:,} bytes")
        entry = {
            "tool": tool.name,
            "tipo": "adk",
            "destino": self._agent_name,
            "operacion": tool.name,
            "argumentos": checked,
        }
        self._extend([entry])

    def adopt(self, entries: list[dict[str, Any]], sub_agent: str) -> None:
        self._extend([entry | {"via": entry.get("via") or sub_agent} for entry in entries])

    def _extend(self, entries: list[dict[str, Any]]) -> None:
        if len(self.entries) + len(entries) > MAX_PROPOSALS:
            raise _not_recorded(f"a run can propose at most {MAX_PROPOSALS} calls")
        self.entries += entries


def _not_recorded(reason: str) -> BadCall:
    return BadCall(f"The call was neither run nor recorded: {reason}.")
