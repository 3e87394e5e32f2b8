"""`AgentTeam`: several agents that are used as one."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from astromesh_adk._agent.callbacks import Callbacks
from astromesh_adk._core.results import OutputT
from astromesh_adk._teams.team import Team, TeamPattern
from astromesh_adk.agents import Agent
from astromesh_adk.exceptions import ConfigurationError


class AgentTeam(Team, Agent[OutputT]):
    """Agents that work on one query together. A team is run, streamed and batched as an agent is.

    Each member runs wherever it would alone, and may itself be a team.

    Args:
        name: Names the team in errors, in `fake_agents` and as a tool.
        pattern: How the members work together. In a "pipeline", each answer is the next member's
            query. In a "parallel" team, all get the query at once. A "supervisor" asks its workers
            and writes the answer. In a "swarm", the entry agent may hand over to one member.
        agents: The members of a pipeline, a parallel team or a swarm.
        supervisor: The lead of a supervisor team. It has to run locally.
        workers: The agents that the supervisor can ask.
        entry_agent: The lead of a swarm, by default the first of `agents`. It has to run locally.
        description: What a model is told of this team when it is a tool or a worker.
        output_type: The type of `result.output`, unless a call names another.
        callbacks: What watches the team's runs and those of its members.

    Raises:
        ConfigurationError: The pattern is unknown, or the members do not fit it.
    """

    if TYPE_CHECKING:  # the same as Team's, but it ties output_type to the results

        def __init__(
            self,
            name: str,
            pattern: TeamPattern,
            agents: Iterable[Agent[Any]] | None = None,
            supervisor: Agent[Any] | None = None,
            workers: Iterable[Agent[Any]] | None = None,
            entry_agent: Agent[Any] | None = None,
            *,
            description: str = "",
            output_type: type[OutputT] | None = None,
            callbacks: Callbacks | Sequence[Callbacks] | None = None,
        ) -> None: ...

    def to_manifest(self, **options: Any) -> NoReturn:
        """Raises `ConfigurationError`, because a node has no teams: deploy each member."""
        raise ConfigurationError(
            f"{self.name!r} is a team, which is run from this process: deploy each of its members"
        )

    deploy = deploy_sync = to_manifest
